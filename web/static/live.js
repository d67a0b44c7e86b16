// Keeps the page current: the server says that something changed, and the page fetches itself again.

import { toast } from "./api.js";
import { morph } from "./morph.js";
import { showTimes } from "./times.js";

let fetching = false;
let outdated = false;
let paused = false;

export async function refresh() {
  outdated = true;
  if (fetching) return;
  fetching = true;
  try {
    while (outdated && !paused) {
      outdated = false;
      const response = await fetch(location.href);
      const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
      if (response.status === 401) return location.reload();
      if (!response.ok) return toast(fresh.querySelector("h1").textContent);
      if (paused) outdated = true;
      else morph(document.getElementById("page"), fresh.getElementById("page"));
      document.title = fresh.title;
      showTimes();
    }
  } catch (error) {
    // While the server is away, the event stream keeps trying, and its first event refreshes the page.
    if (!(error instanceof TypeError)) throw error;
  } finally {
    fetching = false;
  }
}

/** Cards must not move under a drag. */
export function pause(on) {
  paused = on;
  if (!on && outdated) refresh();
}

export function followChanges() {
  let events;
  // A browser keeps six connections to a host, so hidden tabs give theirs back.
  const connect = () => {
    events?.close();
    if (document.hidden) return;
    events = new EventSource("/events");
    events.onmessage = refresh;
  };
  document.addEventListener("visibilitychange", connect);
  connect();
}
