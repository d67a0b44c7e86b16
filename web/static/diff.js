// The files of a change: loads each one's rows as it comes near, folds it, and shows more lines on demand.

import { fetchInTime } from "./api.js";
import { element } from "./elements.js";
import { showAhead } from "./live.js";
import { complain } from "./toasts.js";

const AT_ONCE = 3;
const ROWS_OF_CONTEXT = 8;
const isNarrow = matchMedia("(width < 800px)");

/** By body: its load, and the layout that it was drawn in. */
const loads = new WeakMap();
const layouts = new WeakMap();
const expansions = new WeakMap();
const watched = new WeakSet();
/** The bodies that wait for their turn to load. */
const waiting = new Set();
let loading = 0;
/** By path: how the reader left a file, and how the server drew it at the time. */
const folds = new Map();

const allFiles = () => [...document.querySelectorAll(".diff-file")];
const bodyOf = (file) => file.querySelector(":scope > .diff-body");
const tellDrawn = (body) => body.closest(".diff-file")?.dispatchEvent(new Event("diff-drawn", { bubbles: true }));
const rowOf = (file, side, line) => file?.querySelector(`.diff-number[data-side="${side}"][data-line="${line}"]`)?.parentElement ?? null;

export const fileOf = (path) => document.querySelector(`.diff-file[data-path="${CSS.escape(path)}"]`);

async function fetchRows(body, query = {}) {
  if (!layouts.has(body)) layouts.set(body, isNarrow.matches ? "unified" : body.closest(".diff-files").dataset.layout);
  const response = await fetchInTime(`${body.dataset.source}&${new URLSearchParams({ layout: layouts.get(body), ...query })}`).catch(() => null);
  const html = await response?.text().catch(() => null);
  const drawn = element("template", { innerHTML: html ?? "" }).content;
  if (response?.ok && html !== null) return drawn;
  throw new Error(drawn.querySelector("h1")?.textContent ?? "The server did not answer");
}

async function draw(body) {
  try {
    body.replaceChildren(await fetchRows(body));
    tellDrawn(body);
  } catch (error) {
    loads.delete(body);
    const again = element("button", { type: "button", className: "link", onclick: () => load(body) }, "Try again");
    body.replaceChildren(element("p", { className: "diff-note warn" }, `${error.message.replace(/\.$/, "")}. `, again));
  }
}

function load(body) {
  waiting.delete(body);
  if (!loads.has(body)) loads.set(body, draw(body));
  return loads.get(body);
}

/** What is on the screen goes first, and what the reader has scrolled past is not loaded at all. */
function loadWaiting() {
  for (const body of waiting) if (!body.isConnected) waiting.delete(body);
  const distance = (body) => {
    const { top, bottom } = body.getBoundingClientRect();
    return Math.max(top, -2 * bottom, 0);
  };
  const next = loading < AT_ONCE ? [...waiting].map((body) => [distance(body), body]).sort(([a], [b]) => a - b) : [];
  for (const [, body] of next.slice(0, AT_ONCE - loading)) {
    loading++;
    load(body).then(() => (loading--, loadWaiting()));
  }
}

// The page scrolls inside an element, to which only `scrollMargin` applies.
const nearby = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    target.toggleAttribute("data-near", isIntersecting);
    waiting[isIntersecting && !target.firstChild && !loads.has(target) ? "add" : "delete"](target);
  }
  loadWaiting();
}, { rootMargin: "1500px 0px", scrollMargin: "1500px 0px" });

function watchBodies() {
  for (const body of document.querySelectorAll(".diff-body")) {
    if (watched.has(body)) continue;
    watched.add(body);
    body.style.setProperty("--rows", Math.min(Number(body.dataset.rows) + ROWS_OF_CONTEXT, 2000));
    nearby.observe(body);
  }
}

function expand(gap, query) {
  const body = gap.closest(".diff-body");
  const { start, stop } = gap.dataset;
  const replace = (rows) => {
    const hadFocus = gap.contains(document.activeElement);
    const next = rows.querySelector(`[data-show="${query.show}"]`) ?? rows.querySelector("[data-show]") ?? body.parentElement.querySelector(".diff-fold");
    gap.replaceWith(rows);
    if (hadFocus) next.focus({ preventScroll: true });
    tellDrawn(body);
  };
  const fail = (error) => (expansions.delete(gap), complain(error.message), false);
  if (!expansions.has(gap)) {
    gap.ariaBusy = "true";
    expansions.set(gap, fetchRows(body, { start, stop, ...query }).then(replace).then(() => true, fail).finally(() => (gap.ariaBusy = null)));
  }
  return expansions.get(gap);
}

function showFolded(file, isFolded) {
  file.toggleAttribute("data-folded", isFolded);
  file.querySelector(".diff-fold").ariaExpanded = String(!isFolded);
}

const drawnAs = (file) => `${file.dataset.blob} ${file.hasAttribute("data-folded")}`;

/** It holds through the page's refreshes, until the server folds the file differently or its content changes. */
export function fold(file, isFolded) {
  const wasAbove = file.getBoundingClientRect().top < file.firstElementChild.getBoundingClientRect().top - 2;
  folds.set(file.dataset.path, { isFolded, drawn: folds.get(file.dataset.path)?.drawn ?? drawnAs(file) });
  showFolded(file, isFolded);
  // Its header was stuck to the top, and would be far above the screen now.
  if (isFolded && wasAbove) file.scrollIntoView();
}

function restoreFolds() {
  for (const [path, { isFolded, drawn }] of folds) {
    const file = fileOf(path);
    if (file && drawnAs(file) === drawn) showFolded(file, isFolded);
    else folds.delete(path);
  }
}

/** Unfolds and loads what it takes to show a line. Resolves to its row, or to null. Without a line, to the file. */
export async function reveal(path, side, line, { unfolds = true } = {}) {
  const file = fileOf(path);
  if (!file) return null;
  if (unfolds && file.hasAttribute("data-folded")) fold(file, false);
  const body = bodyOf(file);
  if (body) await load(body);
  if (!line) return file;
  const holdsLine = (gap) => {
    const [first, end] = gap.dataset[side].split(" ").map(Number);
    return first <= line && line < end;
  };
  // The gap may be opening already, for another line.
  const gapWithLine = () => [...(body?.querySelectorAll(".diff-gap[data-start]") ?? [])].find(holdsLine);
  for (let gap; (gap = gapWithLine()); ) {
    if (!(await expand(gap, { show: side, line }))) break;
  }
  return rowOf(file, side, line);
}

/** The place under a line's row: as wide as the row, or in a split view as its side. Null until the row is drawn. */
export function slotAfter(path, side, line) {
  const row = rowOf(fileOf(path), side, line);
  if (!row) return null;
  if (!row.nextElementSibling?.matches(".diff-slots")) {
    row.after(element("div", { className: "diff-slots" }, ...["old", "new"].map((each) => element("div", { className: `diff-slot ${each}` }))));
  }
  return row.nextElementSibling.children[side === "old" ? 0 : 1];
}

document.addEventListener("click", ({ target }) => {
  const [file, more] = [target.closest(".diff-file"), target.closest(".diff-gap [data-show]")];
  if (more) expand(more.closest(".diff-gap"), { show: more.dataset.show });
  else if (target.closest(".diff-fold")) fold(file, !file.hasAttribute("data-folded"));
});

// In a split view, a selection keeps to the side on which it began.
document.addEventListener("pointerdown", ({ target }) => {
  const cell = target.closest(".split > .diff-row > .diff-code");
  if (cell) cell.closest(".split").dataset.selecting = cell.matches(".old") ? "old" : "new";
});

// The browser finds only what is loaded.
document.addEventListener("keydown", async ({ key, ctrlKey, metaKey }) => {
  if (key !== "f" || !(ctrlKey || metaKey)) return;
  for (const body of allFiles().filter((file) => !file.hasAttribute("data-folded")).map(bodyOf)) if (body?.isConnected) await load(body);
});

// An image's `load` does not bubble.
document.addEventListener("load", ({ target }) => {
  if (target.matches?.(".diff-pictures img")) target.previousElementSibling.append(` · ${target.naturalWidth} × ${target.naturalHeight}`);
}, true);

showAhead(restoreFolds);
document.addEventListener("refreshed", watchBodies);
watchBodies();
