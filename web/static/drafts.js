// What someone has typed and not yet saved. It survives a reload, closing the tab, and others' changes.

import { base, memberId } from "./api.js";
import { lasting } from "./storage.js";
import { complain } from "./toasts.js";

const TYPED = "textarea, input:not([type=checkbox], [type=range], [type=file], [type=hidden])";
const PREFIX = `${base} draft ${memberId} `;

export const isTyped = (field) => field.matches(TYPED);
const isEdited = (field) => isTyped(field) && (field.value !== field.defaultValue || field.validity.badInput);
export const shownValue = (field) => (field.type === "checkbox" ? field.checked : field.value);

/** As the server last gave it. */
export function savedValue(field) {
  if (field.matches("select")) return ([...field.options].find((each) => each.defaultSelected) ?? field.options[0])?.value ?? "";
  return field.type === "checkbox" ? field.defaultChecked : field.defaultValue;
}

/** Typed into, ticked or chosen. */
export const isChanged = (field) => (field.matches("select, [type=checkbox]") ? shownValue(field) !== savedValue(field) : isEdited(field));

export function showValue(field, value) {
  field[field.type === "checkbox" ? "checked" : "value"] = value;
}

/** Leaves what the field shows as it is. */
export function markSaved(field, value) {
  const shown = shownValue(field);
  if (field.matches("select")) for (const option of field.options) option.defaultSelected = option.value === value;
  else field[field.type === "checkbox" ? "defaultChecked" : "defaultValue"] = value;
  if (shownValue(field) !== shown) showValue(field, shown);
}

export const holdsDraft = (node) => [...(node.querySelectorAll?.("form textarea, [data-merges]") ?? [])].some((field) => isEdited(field) || field.ariaBusy);

/** A draft belongs to the route that it is for, in which an item counts by its permanent id. */
export const keyOf = ({ dataset }) => PREFIX + (dataset.about ?? dataset.action).replace(/\/items\/[^/]*\.(\w+)/, "/items/$1");

/** A form with a key or a password in it has `data-secret`. */
const keepsDraft = (form) => form?.matches("form[data-action]:has(textarea, [data-base-of]):not(:has([data-secret], [type=password]))");

/** The forms whose drafts the browser would not take. */
const unkept = new Set();

function forget(form) {
  lasting.remove(keyOf(form));
  unkept.delete(form);
}

/** What a changed text started from goes along. */
function store(form) {
  const isKept = (field) => (field.dataset.baseOf ? isChanged(form.elements[field.dataset.baseOf]) : field.type === "hidden" || isChanged(field));
  const kept = [...form.elements].filter((field) => field.name && isKept(field));
  if (!kept.some(isEdited)) return forget(form);
  if (lasting.set(keyOf(form), JSON.stringify(kept.map((field) => [field.name, shownValue(field)])))) return unkept.delete(form);
  if (!unkept.has(form)) complain("The browser's storage is full or switched off, so this text is kept only while the page is open");
  unkept.add(form);
}

const restored = new WeakSet();

/** Also for a script that adds a form to the page. */
export function restoreDrafts(within = document.body) {
  for (const form of [within, ...within.querySelectorAll("form")].filter((each) => keepsDraft(each) && !restored.has(each))) {
    restored.add(form);
    for (const [name, value] of JSON.parse(lasting.get(keyOf(form)) ?? "[]")) {
      if (form.elements[name]) showValue(form.elements[name], value);
      for (let around = form; (around = around.parentElement.closest(".editable, details")); ) around.toggleAttribute("open", true);
    }
  }
}

export const storedDrafts = () => lasting.keys().filter((key) => key.startsWith(PREFIX));

export function handleDrafts() {
  restoreDrafts();
  document.addEventListener("refreshed", () => restoreDrafts());
  document.addEventListener("input", ({ target }) => keepsDraft(target.form) && store(target.form));
  document.addEventListener("reset", ({ target }) => keepsDraft(target) && forget(target));
  addEventListener("beforeunload", (event) => unkept.size && event.preventDefault());
}
