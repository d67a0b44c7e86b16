// Fields that save by themselves. What one shows is what is stored, or is about to be.

import { awaitsChoice, forgetClash, isClash, showClash } from "./clashes.js";
import { isChanged, markSaved, savedValue, showValue, shownValue } from "./drafts.js";
import { perform, requestOf } from "./requests.js";
import { save } from "./saves.js";
import { complain } from "./toasts.js";

const FIELDS = ":is(select, input, textarea)[data-action]";
const CHOOSING_MS = 900;
const FIRST_YEAR = 1000;

/** What the server has of each field with a save under way, how many there are, and the latest. */
const saving = new WeakMap();
let typingIn = null;
let choosing = null;

function nameOf(field) {
  const label = field.ariaLabel ?? field.labels[0]?.firstChild.textContent.trim() ?? field.name;
  const shown = field.matches("select") ? field.selectedOptions[0].text : field.type === "checkbox" ? "" : field.value;
  return shown ? `“${shown}” as ${label}` : label;
}

const isHalfTyped = (field) => !field.validity.valid || (field.type === "date" && parseInt(field.value) < FIRST_YEAR);

function commit(field) {
  clearTimeout(choosing);
  if (!isChanged(field) || awaitsChoice(field)) return;
  if (isHalfTyped(field)) {
    complain(`Could not save ${nameOf(field)}. ${field.validationMessage || "The year is not whole."}`);
    return showValue(field, savedValue(field));
  }
  const [request, value, what] = [requestOf(field), shownValue(field), nameOf(field)];
  const state = saving.get(field) ?? { stored: savedValue(field), count: 0 };
  saving.set(field, state);
  state.count += 1;
  state.latest = request;
  markSaved(field, value);
  field.ariaBusy = "true";
  // A later change is still on its way, or being typed, and the screen shows that.
  const putBack = () => {
    if (state.latest !== request) return;
    if (!isChanged(field)) showValue(field, state.stored);
    markSaved(field, state.stored);
  };
  const send = async () => {
    if (field.matches("[data-merges]")) request.values[field.dataset.merges || "was"] = state.stored;
    try {
      const outcome = await perform(request);
      if (!outcome) return putBack();
      state.stored = value;
      forgetClash(field);
      return outcome;
    } catch (error) {
      if (!isClash(error)) throw error;
      if (state.latest !== request) return null;
      markSaved(field, state.stored);
      return showClash(field, error, request.values);
    }
  };
  const sent = () => (state.count -= 1) || (saving.delete(field), (field.ariaBusy = null));
  save({ send, putBack, what, sent });
}

export function handleFields() {
  // Arrow keys pass through a list's other choices, and digits through other dates. Each reports a change.
  document.addEventListener("keydown", ({ target, key }) => {
    if (!target.matches(FIELDS) || target.matches("textarea")) return;
    typingIn = key === "Enter" ? null : target;
    if (key === "Enter") commit(target);
    if (key === "Escape") showValue(target, savedValue(target));
  });
  document.addEventListener("chosen", ({ target }) => commit(target));
  document.addEventListener("pointerdown", () => (typingIn = null));
  document.addEventListener("change", ({ target }) => {
    if (!target.matches(FIELDS)) return;
    clearTimeout(choosing);
    if (typingIn === target && target.matches("select")) choosing = setTimeout(commit, CHOOSING_MS, target);
    else if (typingIn !== target || target.type === "checkbox") commit(target);
  });
  // Turning to another window is no end of typing.
  document.addEventListener("focusout", ({ target }) => target.matches(FIELDS) && document.hasFocus() && commit(target));
  // A choice is whole. A text may not be, so the browser asks before it is lost.
  addEventListener("beforeunload", (event) => {
    const field = document.activeElement;
    if (field.matches(FIELDS) && isChanged(field)) field.matches("select") ? commit(field) : event.preventDefault();
  });
}
