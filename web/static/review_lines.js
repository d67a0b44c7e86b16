// Picking a line or a range by its numbers: with a click, a drag, Shift, a second tap, or the arrow keys.

import { fileOf, reveal } from "./diff.js";
import { hasOldSide } from "./pull_commit.js";
import { currentFile, edge, goToFile } from "./pull_files.js";
import { compose, hasEmptyComposer } from "./review_composers.js";
import { toast } from "./toasts.js";

const NUMBER = ".diff-number[data-line]";
const changes = document.getElementById("changes");

/** `{ path, side, from, to }`, where `from` was picked first. */
let picked = null;

const lineOf = (cell) => ({ path: cell.closest(".diff-file").dataset.path, side: cell.dataset.side, line: Number(cell.dataset.line) });
const cellsOf = (path, side) => [...(fileOf(path)?.querySelectorAll(`${NUMBER}[data-side="${side}"]`) ?? [])];
const cellAt = ({ path, side, line }) => fileOf(path)?.querySelector(`${NUMBER}[data-side="${side}"][data-line="${line}"]`);

/** A line that was added or removed has an empty cell beside its number. */
const numberHit = (target) => target.closest(NUMBER) ?? target.closest(".diff-number")?.parentElement.querySelector(NUMBER);

export const pickedLines = () => picked && { path: picked.path, side: picked.side, start_line: Math.min(picked.from, picked.to), line: Math.max(picked.from, picked.to) };
export const focusedLine = () => document.activeElement.closest(NUMBER);

function mark(attribute, lines) {
  for (const cell of changes.querySelectorAll(`[${attribute}]`)) cell.removeAttribute(attribute);
  for (const cell of lines ? cellsOf(lines.path, lines.side) : []) {
    if (cell.dataset.line >= lines.start_line && cell.dataset.line <= lines.line) cell.setAttribute(attribute, "");
  }
}

const paint = () => mark("data-picked", pickedLines());

let discussed;

/** The lines of the thread that is under the mouse or in focus. */
function markDiscussed({ target }) {
  const thread = target.closest(".thread");
  if (thread === discussed) return;
  const [path, side, line] = JSON.parse((discussed = thread)?.dataset.at ?? "[]");
  mark("data-discussed", line && { path, side, line, start_line: line - thread.dataset.above });
}

export function pick(lines) {
  picked = lines && { path: lines.path, side: lines.side, from: lines.start_line ?? lines.line, to: lines.line };
  paint();
}

/** A range stays on one side of one file. Returns whether the row has a line there. */
function extendTo(row) {
  const cell = picked && row?.querySelector(`${NUMBER}[data-side="${picked.side}"]`);
  if (!cell || lineOf(cell).path !== picked.path) return false;
  picked.to = lineOf(cell).line;
  paint();
  return true;
}

/** A line that has not changed is the new side's, whichever of its numbers was hit. */
function pickCell(cell) {
  const row = cell.closest(".diff-row");
  pick(lineOf((!row.matches(".changed") && row.querySelector(`${NUMBER}[data-side="new"]`)) || cell));
}

export function commentOnPicked(takesOver) {
  if (!picked) pickCell(focusedLine());
  if (picked.side === "new" || hasOldSide()) return compose(pickedLines(), takesOver);
  toast("To comment on a removed line, show all changes");
}

export function focusLine(cell, block = "nearest") {
  if (!cell) return;
  cell.tabIndex = -1;
  cell.focus({ preventScroll: true });
  cell.scrollIntoView({ block, inline: "nearest" });
}

const shownRows = () => [...changes.querySelectorAll(".diff-file:not([hidden], [data-folded]) > .diff-body > .diff-rows > .diff-row")];
const numberIn = (row, side) => row?.querySelector(`${NUMBER}[data-side="${side}"]`) ?? row?.querySelector(NUMBER);

function moveTo(row, block) {
  const cell = numberIn(row, row?.closest(".split") ? (picked?.side ?? "new") : "new");
  if (cell) (focusLine(cell, block), pick(lineOf(cell)));
}

export function stepLines(by, extend) {
  const rows = shownRows();
  const at = rows.indexOf(focusedLine().closest(".diff-row"));
  if (!extend) return moveTo(rows[at + by]);
  if (!picked) pick(lineOf(focusedLine()));
  const cells = cellsOf(picked.path, picked.side);
  const next = cells[cells.indexOf(focusedLine()) + by];
  if (next) (extendTo(next.closest(".diff-row")), focusLine(next));
}

export function stepSides(side) {
  const cell = numberIn(focusedLine().closest(".diff-row"), side);
  (focusLine(cell), pick(lineOf(cell)));
}

/** To the first line of the next stretch that changed, drawing the next file where this one has no more. */
export async function stepChanges(by) {
  const from = focusedLine()?.closest(".diff-row");
  const files = [...changes.querySelectorAll(".diff-file:not([hidden])")];
  const top = edge();
  const isAhead = (row) => (from ? row !== from && Boolean(from.compareDocumentPosition(row) & Node.DOCUMENT_POSITION_FOLLOWING) === by > 0 : row.getBoundingClientRect().top > top === by > 0);
  for (let n = files.indexOf(from?.closest(".diff-file") ?? currentFile()); files[n]; n += by) {
    if (files[n].hasAttribute("data-folded")) continue;
    await reveal(files[n].dataset.path);
    const starts = [...files[n].querySelectorAll(".diff-body > .diff-rows > .diff-row")].filter((row, m, rows) => row.matches(".changed") && !rows[m - 1]?.matches(".changed"));
    const next = starts.filter(isAhead).at(by > 0 ? 0 : -1);
    if (next) return moveTo(next, "center");
  }
}

/** For a link. Where the change has no such line, its file shows. */
export async function goToLines(lines) {
  const file = fileOf(lines.path);
  goToFile(file);
  await reveal(lines.path, lines.side, lines.start_line);
  await reveal(lines.path, lines.side, lines.line);
  pick(lines);
  focusLine(cellAt(lines), "center");
}

export function handleLines() {
  let [isDragging, isExtension, isTouch] = [false, false, false];
  changes.addEventListener("pointerdown", (event) => {
    const cell = numberHit(event.target);
    isTouch = event.pointerType !== "mouse";
    if (!cell || event.button || isTouch) return;
    event.preventDefault();
    isDragging = true;
    isExtension = event.shiftKey && extendTo(cell.closest(".diff-row"));
    if (!isExtension) pickCell(cell);
  });
  changes.addEventListener("pointerover", ({ target }) => isDragging && extendTo(target.closest(".diff-row")));
  document.addEventListener("pointerup", () => isDragging && ((isDragging = false), commentOnPicked(isExtension)));
  // A finger that drags is scrolling. It picks a range with two taps.
  changes.addEventListener("click", ({ target }) => {
    const cell = numberHit(target);
    if (!cell || !isTouch) return;
    if (!(hasEmptyComposer() && picked?.from === picked?.to && extendTo(cell.closest(".diff-row")))) pickCell(cell);
    commentOnPicked();
  });
  for (const type of ["pointerover", "focusin"]) changes.addEventListener(type, markDiscussed);
  document.addEventListener("diff-drawn", paint);
  document.addEventListener("composer-closed", ({ detail }) => {
    if (picked?.path === detail.path && pickedLines().line === detail.line) pick(null);
    if (detail.hadFocus) (cellAt(detail) ? focusLine(cellAt(detail)) : goToFile());
  });
}
