// Copy buttons, menus, ticked rows, and filters that apply as you type.

import { refresh } from "./live.js";

const TOAST_MS = 5000;
const TYPING_MS = 200;
let toastTimer, typingTimer;

export function toast(message) {
  const box = document.getElementById("toast");
  box.textContent = message;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (box.textContent = ""), TOAST_MS);
}

async function copy(button) {
  const code = button.parentElement.querySelector("code");
  getSelection().selectAllChildren(code);
  // Plain http has no clipboard API. The text is selected, ready for the keyboard.
  if (!navigator.clipboard) return;
  await navigator.clipboard.writeText(code.textContent);
  toast(button.dataset.copy);
}

function filter(form) {
  if (!form.checkValidity()) return; // such as a year that is half typed
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  history.replaceState(null, "", query.size ? `?${query}` : location.pathname);
  refresh();
}

export function countTicks() {
  const boxes = [...document.querySelectorAll("[data-tick]")];
  const ticked = boxes.filter((box) => box.checked).length;
  for (const count of document.querySelectorAll("[data-ticked]")) count.textContent = ticked;
  for (const all of document.querySelectorAll("[data-tick-all]")) {
    all.checked = ticked > 0 && ticked === boxes.length;
    all.indeterminate = ticked > 0 && ticked < boxes.length;
  }
}

function closeMenus(keep) {
  for (const menu of document.querySelectorAll(".sw-menu[open]")) if (!menu.contains(keep)) menu.open = false;
}

addEventListener("click", ({ target }) => {
  closeMenus(target);
  const button = target.closest("[data-copy]");
  if (button) copy(button);
});
addEventListener("keydown", ({ key }) => key === "Escape" && closeMenus(null));
addEventListener("input", ({ target }) => {
  if (target.matches("[data-tick-all]")) {
    for (const box of document.querySelectorAll("[data-tick]")) box.checked = target.checked;
  }
  countTicks();
  if (!target.form?.matches("[data-filter]")) return;
  clearTimeout(typingTimer);
  typingTimer = setTimeout(filter, target.type === "search" ? TYPING_MS : 0, target.form);
});
addEventListener("submit", (event) => {
  if (!event.target.matches("[data-filter]")) return;
  event.preventDefault();
  filter(event.target);
});
document.addEventListener("refreshed", countTicks);
countTicks();
