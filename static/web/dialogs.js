// The page's one dialog. It lies outside every live region, so no refresh disturbs it.

import { countTicks, toast } from "../ui/controls.js";
import { refresh } from "../ui/live.js";
import { showTimes } from "../ui/time.js";

const dialog = document.getElementById("dialog");

function open() {
  if (!dialog.open) dialog.showModal();
  dialog.querySelector("[aria-invalid], input:not([type=hidden]), select, textarea, [data-close]")?.focus();
}

function say(heading, message) {
  dialog.replaceChildren(document.getElementById("dialog-message").content.cloneNode(true));
  dialog.querySelector("h2").textContent = heading;
  dialog.querySelector("p").textContent = message;
  open();
}

function fail(message = dialog.dataset.unreachable) {
  if (dialog.open) say(dialog.querySelector("h2").textContent, message);
  else toast(message);
}

function ask(button) {
  const ticked = button.closest("[data-with-ticked]") ? [...document.querySelectorAll("[data-tick]:checked")] : [];
  const values = ticked.length ? { [ticked[0].name]: ticked.map((box) => box.value) } : {};
  htmx.ajax("GET", button.dataset.dialog, { source: dialog, target: dialog, values });
}

addEventListener("click", ({ target }) => {
  const button = target.closest("[data-why], [data-dialog], [data-close]");
  if (button?.matches("[data-why]")) say(button.textContent, button.title);
  else if (button?.matches("[data-dialog]")) ask(button);
  else if (button) dialog.open ? dialog.close() : history.back();
});
addEventListener("htmx:beforeSwap", ({ detail }) => {
  const page = new DOMParser().parseFromString(detail.serverResponse, "text/html");
  if (detail.xhr.status < 400 || page.getElementById("dialog-title")) return;
  detail.shouldSwap = false; // a whole error page, ours or a proxy's
  fail(page.querySelector("main p")?.textContent);
});
addEventListener("htmx:afterSwap", ({ target }) => {
  showTimes(document);
  if (target !== dialog) return;
  open();
  if (!dialog.querySelector("[data-untick]")) return;
  for (const box of document.querySelectorAll("[data-tick]")) box.checked = false;
  countTicks();
});
addEventListener("done", ({ detail }) => {
  dialog.close();
  toast(detail.message);
  refresh();
});
for (const type of ["htmx:sendError", "htmx:timeout"]) addEventListener(type, () => fail());
dialog.addEventListener("close", () => {
  if (!dialog.open) dialog.replaceChildren(); // it may have shown a secret
  refresh();
});
