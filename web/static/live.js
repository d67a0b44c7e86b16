// Keeps the page current: the server says that something changed, and the page fetches itself again.

import { base, fetchInTime } from "./api.js";
import { guarding } from "./clicks.js";
import { morph } from "./morph.js";
import { complain } from "./toasts.js";

const BETWEEN_FETCHES_MS = 150;
const RETRY_MS = 3000;

/** Parts of the query that stay out of the address bar, such as how far each column is loaded. */
export const extras = new URLSearchParams();

let fetching = null;
let outdated = false;
let paused = false;
let retry;

/** What the page shows ahead of the server, as functions that put it there again. */
const ahead = new Set();
/** Called when a page that was asked for after them is about to show, or cannot be had. */
let untilFresh = [];

/** Returns the function that ends it. */
export function showAhead(show) {
  ahead.add(show);
  return () => ahead.delete(show);
}

/** Whoever copies the address of `/` means this board, and not whichever comes first by then. */
function showAddress() {
  const { address } = document.getElementById("page").dataset;
  if (address !== location.pathname) history.replaceState(history.state, "", address + location.search + location.hash);
}

function showPage(fresh) {
  const followed = document.querySelector("[data-follow]");
  const wasAtEnd = followed && followed.scrollHeight - followed.scrollTop - followed.clientHeight < 40;
  const focused = document.activeElement.closest("[data-item]");
  for (const id of ["page", "new-item"]) morph(document.getElementById(id), fresh.getElementById(id));
  for (const show of ahead) show();
  // A card that changes its column is a new element.
  if (document.activeElement === document.body) document.getElementById(focused?.id)?.querySelector(".title").focus();
  if (wasAtEnd) followed.scrollTop = followed.scrollHeight;
  document.title = fresh.title;
  showAddress();
  document.dispatchEvent(new Event("refreshed"));
}

async function fetchPage() {
  const due = untilFresh;
  untilFresh = [];
  const url = new URL(location.href);
  for (const [name, value] of extras) url.searchParams.set(name, value);
  const response = await fetchInTime(url).catch(() => null);
  const text = await response?.text().catch(() => null);
  for (const release of due) release();
  if (paused) return (outdated = true);
  // The event stream may have outlived the outage, and then nothing else would ask again.
  if (!text || response.status > 500) return (retry = setTimeout(refresh, RETRY_MS));
  const fresh = new DOMParser().parseFromString(text, "text/html");
  if (response.status === 401) return location.reload();
  if (!fresh.getElementById("page")) return complain(fresh.querySelector("h1")?.textContent ?? "The server did not answer");
  guarding(() => showPage(fresh));
}

/** Resolves once the page shows what the server had when this was called. `release` is called just before that. */
export function refresh(release) {
  if (typeof release === "function") untilFresh.push(release);
  clearTimeout(retry);
  outdated = true;
  fetching ??= (async () => {
    await null;
    try {
      while (outdated && !paused) {
        outdated = false;
        await fetchPage();
        if (outdated) await new Promise((done) => setTimeout(done, BETWEEN_FETCHES_MS));
      }
    } finally {
      fetching = null;
    }
  })();
  return fetching;
}

/** Cards must not move under a drag. */
export function pause(on) {
  paused = on;
  if (!on && outdated) refresh();
}

export function navigate(url) {
  pause(true);
  location.assign(url);
}

export function setQuery(name, value) {
  const url = new URL(location.href);
  for (const extra of [...extras.keys()]) extras.delete(extra);
  if (value) url.searchParams.set(name, value);
  else url.searchParams.delete(name);
  history.replaceState(history.state, "", url);
  refresh();
}

export function followChanges() {
  let events;
  // A browser keeps six connections to a host, so hidden tabs give theirs back.
  const connect = () => {
    events?.close();
    if (document.hidden) return;
    paused = false;
    events = new EventSource(`${base}/events`);
    events.onmessage = refresh;
    // A proxy's error ends the stream for good.
    events.onerror = ({ target }) => target.readyState === EventSource.CLOSED && setTimeout(connect, 3000);
  };
  document.addEventListener("visibilitychange", connect);
  addEventListener("online", refresh);
  showAddress();
  connect();
}
