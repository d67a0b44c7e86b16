// The form for a new comment. It is bound to the commit that showed when it was opened, also after a reload.

import { holdsDraft, keyOf, storedDrafts } from "./drafts.js";
import { reveal } from "./diff.js";
import { hasOldSide, hold, shownCommit } from "./pull_commit.js";
import { place, placeOf } from "./review_threads.js";

const template = () => document.getElementById("composer");
/** With the lines that each is about: `{ commit, path, side, start_line, line }`. */
const open = new Map();

/** The start of what a form's draft is kept under. Its lines follow. */
const about = () => `${template().dataset.route} on #${template().dataset.number} `;

function bind(form, lines) {
  const { commit, path, side, start_line: start, line } = lines;
  const isHere = commit === shownCommit() && (side !== "old" || hasOldSide());
  open.set(form, lines);
  Object.assign(form.dataset, {
    action: template().dataset.route,
    body: JSON.stringify({ ...lines, start_line: start < line ? start : undefined, number: Number(template().dataset.number), draft: true }),
    about: about() + encodeURIComponent(JSON.stringify(lines)).replaceAll(".", "%2E"),
    at: JSON.stringify(isHere ? [path, side, line] : [path]),
  });
  const words = start < line ? `lines ${start}–${line}` : line ? `line ${line}` : "the whole";
  const version = isHere ? (side === "old" ? ", before the change" : "") : `, ${side === "old" ? "before" : "as it was at"} ${commit.slice(0, 7)}`;
  form.querySelector(".lines").textContent = `Comment on ${words}${isHere && line ? "" : ` of ${path}`}${version}`;
  form.classList.toggle("on-lines", Boolean(isHere && line));
}

function make(lines) {
  const form = document.importNode(template().content.firstElementChild, true);
  bind(form, lines);
  return form;
}

function close(form) {
  const [{ path, side, line }, hadFocus] = [open.get(form), form.contains(document.activeElement)];
  open.delete(form);
  form.dataset.gone = "on";
  form.remove();
  document.dispatchEvent(new CustomEvent("composer-closed", { detail: { path, side, line, hadFocus } }));
}

/** One that is empty gives way. With `takesOver`, so does the one that was opened last, and its text comes along. */
export async function compose(picked, takesOver = false) {
  const lines = { commit: shownCommit(), ...picked };
  const isSame = (form) => JSON.stringify(open.get(form)) === JSON.stringify(lines);
  const [forms, last] = [[...open.keys()], [...open.keys()].at(-1)];
  const form = forms.find(isSame) ?? make(lines);
  const box = form.querySelector("textarea");
  const isTakenOver = takesOver && last && last !== form && !last.ariaBusy && open.get(last).path === lines.path && !box.value;
  const text = isTakenOver ? last.querySelector("textarea").value : "";
  if (isTakenOver) last.reset();
  for (const other of forms) if (other !== form && !holdsDraft(other) && !other.ariaBusy) (open.delete(other), other.remove());
  hold();
  await reveal(lines.path);
  await place(form);
  if (text) (box.value = text), box.dispatchEvent(new Event("input", { bubbles: true }));
  box.focus({ preventScroll: true });
  form.scrollIntoView({ block: "nearest" });
}

export const hasEmptyComposer = () => [...open.keys()].some((form) => !holdsDraft(form));

async function reopen() {
  const start = keyOf({ dataset: { about: about() } });
  for (const key of storedDrafts().filter((each) => each.startsWith(start))) {
    const form = make(JSON.parse(decodeURIComponent(key.slice(start.length))));
    await reveal(...placeOf(form));
    await place(form);
  }
}

export function handleComposers() {
  reopen();
  document.addEventListener("click", ({ target }) => target.closest("[data-on-file]") && compose({ path: target.closest(".diff-file").dataset.path }));
  // One that was sent stays until its thread shows.
  document.addEventListener("reset", ({ target }) => open.has(target) && (target.ariaBusy ? (target.dataset.sent = "on") : close(target)));
  document.addEventListener("keydown", ({ key, target }) => key === "Escape" && open.has(target.form) && !holdsDraft(target.form) && close(target.form), true);
  document.addEventListener("refreshed", () => {
    for (const [form, lines] of open) {
      if (form.dataset.sent && !form.ariaBusy && !holdsDraft(form)) close(form);
      else (bind(form, lines), place(form));
    }
  });
  document.addEventListener("diff-drawn", () => [...open.keys()].forEach(place));
}
