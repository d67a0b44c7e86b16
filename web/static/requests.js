// What a control asks of the server. It names its REST route in `data-action`, and may have these:
//   body      JSON to send along            words     send a list as `add_…` and `remove_…`
//   prefix    goes before a field's value   split     send a field's words as a list
//   names     this field names another      sends     the field's value names the argument, and this is its list
//   lines     send a field's lines as a list
//   draft     a form that sends only what was changed, and stays as it is while someone types
// A `{name}` in a route is filled from the form. Several routes, between semicolons, are called in turn.

import { outcomeOf } from "./api.js";
import { confirmed } from "./dialogs.js";
import { isChanged } from "./drafts.js";
import { segment } from "./segments.js";

export const fill = (template, values, escape = String) => template.replace(/\{(\w+)\}/g, (_, name) => escape(values[name]));

function valueOf(field) {
  if (field.type === "checkbox") return field.checked;
  if (field.dataset.lines) return field.value.split("\n");
  if (field.dataset.split) {
    return [...field.value.matchAll(/"([^"]*)"|'([^']*)'|(\S+)/g)].map((word) => word[1] ?? word[2] ?? word[3]);
  }
  return (field.dataset.prefix ?? "") + field.value;
}

function wordChanges({ name, value, defaultValue }) {
  const [now, before] = [value, defaultValue].map((text) => text.split(",").map((word) => word.trim()).filter(Boolean));
  const without = (words, others) => words.filter((word) => !others.includes(word));
  return { [`add_${name}`]: without(now, before), [`remove_${name}`]: without(before, now) };
}

const bodyOf = (element) => JSON.parse(element?.dataset.body ?? "{}");

/** Taken at once, since the element may stand for something else by the time that it is sent. A form's `submitter` adds its own values and attributes. */
export function requestOf(element, submitter) {
  const values = { ...bodyOf(element), ...bodyOf(submitter) };
  // In a PATCH an empty field clears its value. Anywhere else it is left out.
  const keepsEmpty = element.dataset.action.startsWith("PATCH") || !element.elements;
  for (const field of element.elements ?? [element]) {
    // What was not touched is not sent, so that it cannot undo someone else's change.
    if (keepsEmpty && element.matches("[data-draft]") && field.type !== "hidden" && !isChanged(field)) continue;
    const renamed = element.querySelector(`[data-names="${field.name}"]`)?.value;
    if (field.dataset.sends) values[field.value] = [field.dataset.sends];
    else if (field.dataset.words) Object.assign(values, wordChanges(field));
    else if (field.name && (field.value || keepsEmpty || field.dataset.baseOf)) values[renamed ?? field.name] = valueOf(field);
  }
  const button = element.matches("button") ? element : (submitter ?? element.querySelector("button:not([type=button], [type=reset])"));
  return { ...element.dataset, ...submitter?.dataset, values, act: button?.textContent.trim() || "Save" };
}

/** A route that names a part of the last reply sends nothing else. */
async function callInTurn(routes, values) {
  const replies = [];
  let outcome;
  for (const route of routes.split(";")) {
    const inPath = [...route.matchAll(/\{(\w+)\}/g)].map((match) => match[1]);
    const rest = Object.fromEntries(Object.entries(values).filter(([name]) => !inPath.includes(name)));
    outcome = await outcomeOf(fill(route, { ...values, ...outcome?.reply }, segment), outcome && inPath.length ? {} : rest);
    replies.push(outcome.reply);
  }
  return { ...outcome, earlier: replies.slice(0, -1) };
}

/** The outcome, or null where the person answered no to the control's `confirm` or to the server's question. */
export async function perform({ action, values, act, confirm }) {
  if (confirm && !(await confirmed(confirm, act))) return null;
  try {
    return await callInTurn(action, values);
  } catch (error) {
    if (error.code !== "unconfirmed") throw error;
    return (await confirmed(`${error.reason}.`, act)) ? callInTurn(action, { ...values, yes: true }) : null;
  }
}
