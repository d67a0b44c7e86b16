// What someone has typed and not yet saved. It survives a reload, leaving the page, and others' changes.

import { csrf } from "./api.js";

const TYPED = "textarea, input:not([type=checkbox], [type=range], [type=file], [type=hidden])";

export const isEdited = (field) => field.matches(TYPED) && field.value !== field.defaultValue;

/** Typed into, ticked or chosen. */
export function isChanged(field) {
  if (field.matches("select")) return field.selectedIndex !== Math.max([...field.options].findIndex((each) => each.defaultSelected), 0);
  return field.type === "checkbox" ? field.checked !== field.defaultChecked : isEdited(field);
}

export const holdsDraft = (node) => [...(node.querySelectorAll?.("form textarea") ?? [])].some(isEdited);

/** Takes the server's text, where a browser would keep what was once typed. */
export function showSaved(field) {
  if (isEdited(field)) field.value = field.defaultValue;
}

const keyOf = (form) => `${csrf.slice(0, 8)} ${location.pathname} ${form.dataset.action}`;

/** Hidden fields go along, since they name the version that the draft started from. */
function store(form) {
  if (!form?.querySelector("textarea")) return;
  const kept = [...form.elements].filter((field) => field.type === "hidden" || isEdited(field));
  if (kept.some(isEdited)) sessionStorage.setItem(keyOf(form), JSON.stringify(kept.map((field) => [field.name, field.value])));
  else sessionStorage.removeItem(keyOf(form));
}

export function handleDrafts() {
  for (const form of document.querySelectorAll("form:has(textarea)")) {
    for (const [name, value] of JSON.parse(sessionStorage.getItem(keyOf(form)) ?? "[]")) {
      if (form.elements[name]) form.elements[name].value = value;
      for (let around = form; (around = around.parentElement.closest(".editable, details")); ) around.toggleAttribute("open", true);
    }
  }
  document.addEventListener("input", ({ target }) => store(target.form));
  document.addEventListener("reset", ({ target }) => sessionStorage.removeItem(keyOf(target)));
}

const saving = new WeakMap();

/** A box keeps its click until `work` has saved it and fetched the page. A page from before would flip it back. */
export async function keepTicked(box, work) {
  saving.set(box, work);
  await work;
  if (saving.get(box) !== work) return;
  saving.delete(box);
  showTick(box);
}

export function showTick(box) {
  if (!saving.has(box)) box.checked = box.defaultChecked;
}
