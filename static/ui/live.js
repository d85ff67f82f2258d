// Keeps a page current. When something changes, the page is fetched again and each element with an id and
// `data-live` is morphed into its new self. What the user has ticked, typed, opened or focused stays as it is.
//
// - One fetch at a time, with a pause after it that grows while changes keep coming: a wave costs a few fetches.
// - A browser holds one event stream, since HTTP/1.1 gives it six connections. The tab last looked at takes it,
//   and passes on what it hears. A tab without the stream polls.

import { setClock, showTimes, tick } from "./time.js";

const POLL_MS = { streaming: 10_000, visible: 2000, hidden: 20_000 };
const PAUSE_MS = { least: 250, most: 1000, hidden: 5000 };
const TIMEOUT_MS = 8000;
const RECONNECT_MS = 5000;
/** A healthy stream says something every 10 s. */
const SILENCE_MS = 25_000;
/** A slower reply says too little about when its time was read. */
const PROMPT_MS = 1000;

const live = document.getElementById("live");
const tabs = new BroadcastChannel("spotweb-live");
let stream, streaming, streamTakenAt, watchdog;
let fetching, wanted, timer;
let fetchedAt = -Infinity;
let pause = PAUSE_MS.least;

const MORPH = {
  ignoreActiveValue: true,
  callbacks: {
    beforeAttributeUpdated: (name, element) =>
      !(name === "open" || (["checked", "value", "selected"].includes(name) && element.matches("input, option"))),
  },
};

function show(page) {
  showTimes(page);
  for (const region of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(region.id);
    if (fresh) Idiomorph.morph(region, fresh, MORPH);
  }
  tick();
  document.dispatchEvent(new Event("refreshed"));
}

async function fetchPage() {
  const [address, askedAt] = [location.pathname + location.search, Date.now()];
  const list = (selector, key) => [...document.querySelectorAll(selector)].map((element) => element[key]).join(" ");
  const headers = { "X-Live": list("[data-live]", "id"), "X-Ticked": list("[data-tick]:checked", "value") };
  const reply = await fetch(address, { headers, redirect: "manual", signal: AbortSignal.timeout(TIMEOUT_MS) });
  const answeredAt = Date.now();
  // Signed out, or no longer allowed here: that is for the whole page to say.
  if (reply.type === "opaqueredirect" || [403, 404].includes(reply.status)) {
    // A dialog that has just deleted this page's subject knows better where to go.
    if (!document.querySelector(".htmx-request")) location.replace(address);
    return;
  }
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  if (reply.status >= 500) throw new Error(reply.statusText);
  if (answeredAt - askedAt < PROMPT_MS) setClock(page.getElementById("live").dataset.now, answeredAt);
  if (address === location.pathname + location.search) show(page);
}

async function run() {
  [fetching, wanted] = [true, false];
  const stale = await fetchPage().then(() => false, () => true);
  document.getElementById("stale").hidden = !stale;
  document.documentElement.classList.toggle("sw-stale", stale);
  [fetching, fetchedAt] = [false, performance.now()];
  schedule();
}

function schedule() {
  if (fetching || !document.querySelector("[data-live]")) return;
  const asked = [...document.querySelectorAll("[data-live-every]")].map((part) => part.dataset.liveEvery * 1000);
  const poll = document.hidden ? POLL_MS.hidden : Math.min(streaming ? POLL_MS.streaming : POLL_MS.visible, ...asked);
  const rest = wanted ? (document.hidden ? PAUSE_MS.hidden : pause) : poll;
  clearTimeout(timer);
  timer = setTimeout(run, Math.max(0, fetchedAt + rest - performance.now()));
}

function changed() {
  if (wanted) return;
  const busy = fetching || performance.now() - fetchedAt < pause;
  [wanted, pause] = [true, busy ? Math.min(pause * 1.3, PAUSE_MS.most) : PAUSE_MS.least];
  schedule();
}

/** For the user's own doing, which waits for no pause. */
export function refresh() {
  [wanted, pause] = [true, 0];
  schedule();
  pause = PAUSE_MS.least;
}

function dropStream() {
  clearTimeout(watchdog);
  stream?.close();
  [stream, streaming] = [null, false];
}

function loseStream() {
  dropStream();
  watchdog = setTimeout(takeStream, RECONNECT_MS);
  changed();
}

function takeStream() {
  if (stream || !live.dataset.stream) return;
  clearTimeout(watchdog);
  streamTakenAt = Date.now();
  tabs.postMessage({ takenAt: streamTakenAt });
  stream = new EventSource(live.dataset.stream);
  stream.addEventListener("changed", () => {
    changed();
    tabs.postMessage({ changed: live.dataset.stream });
  });
  stream.onopen = () => {
    streaming = true;
    changed(); // whatever happened before it opened
  };
  stream.onerror = loseStream;
  for (const type of ["open", "changed", "ping"]) {
    stream.addEventListener(type, () => {
      clearTimeout(watchdog);
      watchdog = setTimeout(loseStream, SILENCE_MS);
    });
  }
}

function wake() {
  if (document.hidden) return;
  tick();
  takeStream();
  refresh();
}

tabs.onmessage = ({ data }) => {
  if (data.changed && data.changed === live.dataset.stream) changed();
  if (data.takenAt >= streamTakenAt) {
    dropStream();
    schedule();
  }
};
for (const type of ["visibilitychange", "resume"]) document.addEventListener(type, wake);
for (const type of ["focus", "online"]) addEventListener(type, wake);
addEventListener("pageshow", ({ persisted }) => persisted && wake());
addEventListener("pagehide", dropStream);

const sinceReply = performance.now() - (performance.getEntriesByType("navigation")[0]?.responseStart ?? 0);
setClock(live.dataset.now, Date.now() - sinceReply);
showTimes(document);
tick();
setInterval(tick, 200);
fetchedAt = performance.now();
if (!document.hidden) takeStream();
schedule();
