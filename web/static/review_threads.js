// Puts each thread under its line. The server sends them in a template, and one is placed only once its file is drawn.

import { fileOf, reveal, slotAfter } from "./diff.js";
import { holdsDraft, restoreDrafts } from "./drafts.js";
import { morph } from "./morph.js";
import { showTimes } from "./times.js";

/** By id, with the server's HTML that each was last made from. One whose file is drawn anew keeps what was typed into it. */
const made = new Map();

export const allThreads = () => [...document.getElementById("threads").content.children];

/** For what has no line in sight: above its file's rows, or else below all files. */
const straysOf = (file) => file?.querySelector(".diff-above") ?? document.getElementById("strays");

export const placeOf = ({ dataset }) => JSON.parse(dataset.at);
const isUndrawn = (file) => Boolean(file?.querySelector(":scope > .diff-body:empty"));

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
  const home = (line && slotAfter(path, side, line)) || straysOf(file);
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

export function handleThreads() {
  updateAll();
  document.addEventListener("refreshed", updateAll);
  document.addEventListener("diff-drawn", ({ target }) => {
    for (const fresh of allThreads()) if (placeOf(fresh)[0] === target.dataset.path) place(update(fresh));
  });
}
