// Keeps the page current: the server says that something changed, and the page fetches itself again.

import { base } from "./api.js";
import { toast } from "./dialogs.js";
import { morph } from "./morph.js";

const BETWEEN_FETCHES_MS = 150;

/** Parts of the query that stay out of the address bar, such as how far each column is loaded. */
export const extras = new URLSearchParams();

let fetching = null;
let outdated = false;
let paused = false;

async function fetchPage() {
  const url = new URL(location.href);
  for (const [name, value] of extras) url.searchParams.set(name, value);
  const response = await fetch(url);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  if (paused) return (outdated = true);
  if (response.status === 401) return location.reload();
  if (!response.ok) return toast(fresh.querySelector("h1")?.textContent ?? "The server did not answer");
  const followed = document.querySelector("[data-follow]");
  const wasAtEnd = followed && followed.scrollHeight - followed.scrollTop - followed.clientHeight < 40;
  const focused = document.activeElement.closest("[data-item]");
  morph(document.getElementById("page"), fresh.getElementById("page"));
  // A card that changes its column is a new element.
  if (document.activeElement === document.body) document.getElementById(focused?.id)?.querySelector(".title").focus();
  if (wasAtEnd) followed.scrollTop = followed.scrollHeight;
  document.title = fresh.title;
  document.dispatchEvent(new Event("refreshed"));
}

/** Resolves once the page shows what the server had when this was called. */
export function refresh() {
  outdated = true;
  fetching ??= (async () => {
    await null;
    try {
      while (outdated && !paused) {
        outdated = false;
        await fetchPage();
        if (outdated) await new Promise((done) => setTimeout(done, BETWEEN_FETCHES_MS));
      }
    } catch (error) {
      // While the server is away, the event stream keeps trying, and its first event refreshes the page.
      if (!/fetch|network|load failed/i.test(error.message)) throw error;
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
  url.searchParams.delete("cursor");
  if (value) url.searchParams.set(name, value);
  else url.searchParams.delete(name);
  history.replaceState(null, "", url);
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
  connect();
}
