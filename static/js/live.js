// Keeps a page current. An event only says that something changed; the page is then fetched
// whole, so nothing can be missed while the connection is down.

import { refresh, setOffline } from "./swap.js";

const PAUSE = 600;
const RETRY = 1500;
const HEARTBEAT = 5000;

let source = null;
let stale = false;
let drawing = false;

const address = () => document.querySelector("main").dataset.events;

async function changed() {
  stale = true;
  if (drawing) return;
  drawing = true;
  while (stale && address() && !document.hidden) {
    stale = false;
    const drawn = await refresh();
    stale ||= !drawn;
    await new Promise((done) => setTimeout(done, drawn ? PAUSE : RETRY));
  }
  drawing = false;
}

// A browser allows six connections to a host, so hidden tabs give theirs up.
function connect() {
  if (!address() || document.hidden) {
    source?.close();
    source = null;
    return;
  }
  if (source) return;
  source = new EventSource(address());
  for (const name of ["job", "change"]) {
    source.addEventListener(name, changed);
  }
  source.addEventListener("error", ({ target }) => {
    target.close();
    if (source === target) source = null;
    changed();
    setTimeout(connect, RETRY);
  });
}

document.addEventListener("swapped", () => (address() ? undefined : connect()));
document.addEventListener("visibilitychange", connect);
addEventListener("offline", () => address() && setOffline(true));
addEventListener("online", changed);
// Some proxies hold an event stream back without closing it.
setInterval(changed, HEARTBEAT);
connect();

function tick() {
  for (const clock of document.querySelectorAll("[data-elapsed]")) {
    const seconds = Math.floor(Number(clock.dataset.elapsed) + (performance.now() - drawnAt) / 1000);
    const minutes = Math.floor(seconds / 60);
    if (minutes >= 60) clock.textContent = `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
    else clock.textContent = minutes ? `${minutes} min ${seconds % 60} s` : `${seconds} s`;
  }
}

let drawnAt = performance.now();
document.addEventListener("swapped", () => {
  drawnAt = performance.now();
  tick();
});
setInterval(tick, 500);
