// Puts each thread under its line. The server sends them in a template, and one is placed only once its file is drawn.

import { fileOf, reveal, slotAfter } from "./diff.js";
import { holdsDraft, restoreDrafts } from "./drafts.js";
import { morph } from "./morph.js";
import { hasOldSide } from "./pull_commit.js";
import { showTimes } from "./times.js";

/** A fix that is longer would put a thread out of sight of its own lines. */
const FIX_ROWS = 12;

/** By id, with the server's HTML that each was last made from. One whose file is drawn anew keeps what was typed into it. */
const made = new Map();

export const allThreads = () => [...document.getElementById("threads").content.children];

/** For what has no line in sight: above its file's rows, or else below all files. */
const straysOf = (file) => file?.querySelector(".diff-above") ?? document.getElementById("strays");

export const placeOf = ({ dataset }) => JSON.parse(dataset.at);
const isUndrawn = (file) => Boolean(file?.querySelector(":scope > .diff-body:empty"));

/** Among the changes since a review, a thread goes below the lines that took the place of its own. */
function slotBelowFix(path, line) {
  const rows = [...fileOf(path).querySelectorAll(".diff-body > .diff-rows > .diff-row")];
  const own = rows.findIndex((row) => row.querySelector(`[data-side="old"][data-line="${line}"]`));
  const last = rows.slice(own, own + FIX_ROWS).find((_, n) => !rows[own + n + 1]?.matches(".changed")) ?? rows[own];
  const { side, line: number } = [...last.querySelectorAll("[data-line]")].at(-1).dataset;
  return slotAfter(path, side, number);
}

/** `note` is a thread or a form. Its `data-at` has the path, side and line under which it belongs. */
export async function place(note) {
  const { at } = note.dataset;
  const [path, side, line] = placeOf(note);
  const file = fileOf(path);
  if (file && line && !slotAfter(path, side, line)) {
    if (isUndrawn(file)) return note.remove();
    await reveal(path, side, line, { unfolds: false });
    if (note.dataset.at !== at || note.dataset.gone || !file.isConnected) return;
  }
  const slot = line && slotAfter(path, side, line);
  const home = !slot ? straysOf(file) : side === "old" && !hasOldSide() ? slotBelowFix(path, line) : slot;
  if (note.parentElement === home) return;
  // A form stays below the threads of its line.
  home.insertBefore(note, note.matches(".thread") ? home.querySelector(":scope > .composer") : null);
  restoreDrafts(note);
  showTimes(note);
}

function update(fresh) {
  const [html, known] = [fresh.outerHTML, made.get(fresh.id)];
  const thread = known?.thread ?? document.importNode(fresh, true);
  if (known && known.html !== html) {
    if (thread.dataset.state !== fresh.dataset.state) thread.open = fresh.open || holdsDraft(thread);
    morph(thread, document.importNode(fresh, true));
    showTimes(thread);
  }
  made.set(fresh.id, { thread, html });
  return thread;
}

function updateAll() {
  const files = new Map([...document.querySelectorAll(".diff-file")].map((file) => [file.dataset.path, file]));
  const wanted = new Set(allThreads().filter((fresh) => made.has(fresh.id) || !isUndrawn(files.get(placeOf(fresh)[0]))).map(update));
  for (const [id, { thread }] of made) {
    if (wanted.has(thread)) place(thread);
    else if (!holdsDraft(thread)) (thread.remove(), made.delete(id), (thread.dataset.gone = "on"));
  }
}

/** Draws its file if need be. Resolves to the thread, or to nothing where there is none. */
export async function revealThread(id) {
  const fresh = allThreads().find((each) => each.id === id);
  if (!fresh) return;
  const thread = update(fresh);
  await reveal(...placeOf(thread));
  await place(thread);
  thread.open = true;
  return thread;
}

function leave(reply) {
  reply.removeAttribute("open");
  if (reply.contains(document.activeElement)) reply.closest(".thread").focus({ preventScroll: true });
}

export function handleThreads() {
  updateAll();
  document.addEventListener("refreshed", updateAll);
  // A reply that closed on losing the focus would move what is being clicked.
  document.addEventListener("focusin", ({ target }) => target.matches(".reply textarea") && target.form.toggleAttribute("open", true));
  document.addEventListener("reset", ({ target }) => target.matches(".reply") && leave(target));
  document.addEventListener("keydown", ({ key, target }) => key === "Escape" && target.matches(".reply textarea") && leave(target.form), true);
  document.addEventListener("diff-drawn", ({ target }) => {
    for (const fresh of allThreads()) if (placeOf(fresh)[0] === target.dataset.path) place(update(fresh));
  });
}
