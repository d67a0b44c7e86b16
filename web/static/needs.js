// Keeps the count of what needs the reader in every tab's title. A hidden tab has no event stream, so it asks now and then.

import { base, call, memberId } from "./api.js";
import { announce } from "./notifications.js";
import { lasting } from "./storage.js";

const BETWEEN_ASKS_MS = 5000;
/** The latest that any tab has learnt. The others take it from there, and need not ask. */
const SHARED = `${base} needs ${memberId}`;

let known;

function show({ total, version }) {
  document.title = (total ? `(${total}) ` : "") + document.title.replace(known.total ? /^\(\d+\) / : "", "");
  if (version !== known.version) announce();
  known = { total, version };
}

function share({ total, version }) {
  show({ total, version });
  lasting.set(SHARED, JSON.stringify({ total, version, at: Date.now() }));
}

function onThePage() {
  const { needs, needsVersion } = document.getElementById("page").dataset;
  return { total: Number(needs), version: needsVersion };
}

async function keepAsking() {
  const isFresh = Math.abs(Date.now() - JSON.parse(lasting.get(SHARED))?.at) < BETWEEN_ASKS_MS;
  if (document.hidden && !isFresh) {
    const found = await call("GET /api/home/needs", { limit: 1 }).catch((error) => error);
    if (found.code === "unauthenticated") return;
    if (found.version && document.hidden) share(found);
  }
  setTimeout(keepAsking, BETWEEN_ASKS_MS);
}

export function followNeeds() {
  known = onThePage();
  document.addEventListener("refreshed", () => {
    // A fresh page has brought its own title.
    known.total = onThePage().total;
    share(onThePage());
  });
  addEventListener("storage", ({ key, newValue }) => key === SHARED && newValue && document.hidden && show(JSON.parse(newValue)));
  setTimeout(keepAsking, BETWEEN_ASKS_MS);
}
