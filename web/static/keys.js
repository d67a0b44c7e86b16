// Keyboard shortcuts.

import { base } from "./api.js";
import { moveByKey } from "./drag.js";
import { navigate } from "./live.js";
import { choose } from "./palette.js";
import { saveValues } from "./saves.js";
import { findItems } from "./suggestions.js";

const focused = () => document.activeElement.closest("[data-item]");

/** The focused card or row, else the item whose page this is. */
function subject() {
  const { item, subject: own, board } = (focused() ?? document.querySelector("[data-subject]"))?.dataset ?? {};
  return board && { name: item ?? own, board };
}

function step(by) {
  const all = [...document.querySelectorAll("[data-item]")];
  all[focused() ? all.indexOf(focused()) + by : 0]?.querySelector(".title").focus();
}

function setField(field, prompt, listOf) {
  const [item, card] = [subject(), focused()?.id];
  if (!item) return;
  const set = (value) => {
    // The card may have been drawn anew while the list was open.
    document.getElementById(card)?.querySelector(".title").focus();
    saveValues(`PATCH /api/items/${item.name}`, { [field]: value }, `the ${field}`);
  };
  const option = ({ label, value }) => ({ label, run: () => set(value) });
  choose(prompt, [...document.getElementById(listOf(item)).options].map(option));
}

function commands() {
  const own = [...document.querySelectorAll("[data-command]")].map((element) => ({
    label: element.dataset.command,
    run: () => element.click(),
  }));
  const onItem = subject() ? [{ label: "Set status…", run: KEYS.s }, { label: "Assign…", run: KEYS.a }, { label: "Set priority…", run: KEYS.p }] : [];
  choose("Type a command, or find an item", [...onItem, ...own], itemsFor);
}

/** For a reference, only that very item is opened unseen. */
async function itemsFor(typed) {
  const [{ items, total }, named] = [await findItems(typed), typed.match(/^#?([a-z][a-z0-9]*-)?(\d+)$/i)];
  const isNamed = ({ ref }) => named && (named[1] ? ref === `${named[1].toUpperCase()}${+named[2]}` : ref.endsWith(`-${+named[2]}`));
  const options = items.map((item) => ({
    label: `${item.ref} ${item.title}`,
    isExact: isNamed(item),
    isGuess: named && !isNamed(item),
    run: () => navigate(`${base}/items/${item.name}`),
  }));
  const all = { label: `Show all ${total} results`, run: () => navigate(`${base}/search?${new URLSearchParams({ q: typed })}`) };
  return total > items.length ? [...options, all] : options;
}

const KEYS = {
  c: () => document.getElementById("new-item").showModal(),
  j: () => step(1),
  k: () => step(-1),
  s: () => setField("status", "Move to…", (item) => `columns-${item.board}`),
  a: () => setField("assignee", "Assign to…", () => "members"),
  p: () => setField("priority", "Set priority to…", () => "priorities"),
  x: () => focused()?.querySelector("[data-select]")?.click(),
  "/": () => (document.getElementById("filter") ?? { focus: () => navigate(`${base}/search`) }).focus(),
  "?": () => document.getElementById("help").showModal(),
};

/** A page's own keys go before the app's. */
let ofThePage = () => null;

/** `lookUp` gets the event, and returns what to do or nothing. */
export const addKeys = (lookUp) => (ofThePage = lookUp);

function shortcutFor(event) {
  // Many keyboards have their brackets on AltGr or Option.
  const isBracket = "[]".includes(event.key) && event.altKey;
  if (document.querySelector("dialog[open]") || (event.altKey && !isBracket)) return null;
  if ((event.ctrlKey && !isBracket) || event.metaKey) return event.key === "k" && commands;
  if (event.target.matches("input:not([type=checkbox]), textarea, select")) return event.key === "Escape" && (() => event.target.blur());
  if (ofThePage(event)) return ofThePage(event);
  if (event.shiftKey && event.key.startsWith("Arrow")) return focused()?.matches(".card") && (() => moveByKey(focused(), event.key));
  return KEYS[event.key];
}

export function handleKeys() {
  document.addEventListener("keydown", (event) => {
    const shortcut = shortcutFor(event);
    if (!shortcut) return;
    event.preventDefault();
    shortcut();
  });
}
