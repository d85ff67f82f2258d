// Countdowns run on spotweb's clock, never the browser's. They stop at 0:00: only the server says what came next.

const CLOCK = { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" };
const DAY = { day: "numeric", month: "short" };
const format = (parts) => new Intl.DateTimeFormat(document.documentElement.lang || undefined, parts);
const FORMATS = { time: format(CLOCK), date: format({ ...DAY, year: "numeric" }), full: format({ ...DAY, ...CLOCK }) };
const OTHER_YEAR = format({ ...DAY, year: "numeric", ...CLOCK });
const RFC3339 = /\d{4}-\d\d-\d\dT[\d:.]+Z/g;

const title = document.title;
let ahead = 0;

/** Spotweb's clock read `serverTime` when the browser's read `browserTime`. */
export function setClock(serverTime, browserTime) {
  ahead = Date.parse(serverTime) - browserTime;
}

const now = () => Date.now() + ahead;

function local(text, style = "full") {
  const moment = new Date(text);
  const otherYear = style === "full" && moment.getFullYear() !== new Date(now()).getFullYear();
  return (otherYear ? OTHER_YEAR : FORMATS[style]).format(moment);
}

function remaining(until) {
  const seconds = Math.max(0, Math.ceil((until - now()) / 1000));
  const two = (number) => String(Math.floor(number) % 60).padStart(2, "0");
  const minutes = seconds < 3600 ? Math.floor(seconds / 60) : `${Math.floor(seconds / 3600)}:${two(seconds / 60)}`;
  return `${minutes}:${two(seconds)}`;
}

function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function count(root) {
  for (const clock of root.querySelectorAll("[data-until]")) write(clock, remaining(Date.parse(clock.dataset.until)));
  for (const bar of root.querySelectorAll("progress[data-from]")) {
    const from = Date.parse(bar.dataset.from);
    bar.value = (now() - from) / (Date.parse(bar.dataset.to) - from);
  }
}

/** Bring the times under `root` into the viewer's zone, and its countdowns up to date. */
export function showTimes(root) {
  for (const time of root.querySelectorAll("time[data-local]")) write(time, local(time.dateTime, time.dataset.local));
  for (const button of root.querySelectorAll("[data-why]")) {
    button.title = button.dataset.why.replace(RFC3339, (moment) => local(moment));
  }
  count(root);
}

export function tick() {
  count(document);
  const ends = [...document.querySelectorAll("[data-in-title]")].map((clock) => Date.parse(clock.dataset.until));
  const name = document.querySelector("[data-title-name]:has(+ * [data-in-title])")?.textContent;
  const whose = name && !title.startsWith(`${name} `) ? ` ${name}` : "";
  const shown = ends.length ? `${remaining(Math.min(...ends))}${whose} · ${title}` : title;
  if (document.title !== shown) document.title = shown;
}
