// Forms, fields and buttons name their REST route in `data-action`. Their other data attributes:
//   body      JSON to send along            confirm   a question to ask first
//   show      a reply to put on screen      then      where to go afterwards
//   announce  a key of the reply to toast   draft     keep the form as it is while someone types
//   rapid     empty the form at once        words     send a list as `add_…` and `remove_…`
//   taken     values that a field refuses
// A `{name}` in a route is filled from the form, and in `show` and `then` from the reply.

import { base, call } from "./api.js";
import { confirmed, showOnce, toast } from "./dialogs.js";
import { isChanged, isEdited, keepTicked } from "./drafts.js";
import { navigate, refresh } from "./live.js";

const fill = (template, values, escape = String) => template.replace(/\{(\w+)\}/g, (_, name) => escape(values[name]));

export async function send(route, values) {
  await call(route, values).catch((error) => toast(error.message));
  await refresh();
}

function valueOf(field) {
  if (field.type === "checkbox") return field.checked;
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

function valuesOf(element) {
  const values = JSON.parse(element.dataset.body ?? "{}");
  // In a PATCH an empty field clears its value. Anywhere else it is left out.
  const keepsEmpty = element.dataset.action.startsWith("PATCH") || !element.elements;
  for (const field of element.elements ?? [element]) {
    // What was not touched is not sent, so that it cannot undo someone else's change.
    if (keepsEmpty && element.matches("[data-draft]") && field.type !== "hidden" && !isChanged(field)) continue;
    const renamed = element.querySelector(`[data-names="${field.name}"]`)?.value;
    if (field.dataset.sends) values[field.value] = [field.dataset.sends];
    else if (field.dataset.words) Object.assign(values, wordChanges(field));
    else if (field.name && (field.value || keepsEmpty)) values[renamed ?? field.name] = valueOf(field);
  }
  return values;
}

/** Several routes, between semicolons, are called in turn. One that names a part of the last reply sends nothing else. */
async function perform(element, values) {
  let reply;
  for (const route of element.dataset.action.split(";")) {
    const inPath = [...route.matchAll(/\{(\w+)\}/g)].map((match) => match[1]);
    const rest = Object.fromEntries(Object.entries(values).filter(([name]) => !inPath.includes(name)));
    reply = await call(fill(route, { ...values, ...reply }, encodeURIComponent), reply && inPath.length ? {} : rest);
  }
  return reply;
}

/** The words on the button that was pressed. A field that saves by itself has none. */
function nameOfAct(element) {
  const button = element.matches("button") ? element : element.querySelector("button:not([type=button], [type=reset])");
  return button?.textContent.trim() || "Save";
}

async function act(element, values = valuesOf(element)) {
  const { confirm, show, then, announce } = element.dataset;
  if (confirm && !(await confirmed(confirm, nameOfAct(element)))) return false;
  let reply;
  try {
    reply = await perform(element, values);
  } catch (error) {
    if (error.code !== "unconfirmed") throw error;
    if (!(await confirmed(`${error.reason}.`, nameOfAct(element)))) return false;
    reply = await perform(element, { ...values, yes: true });
  }
  element.dispatchEvent(new CustomEvent("performed", { detail: reply }));
  if (show) showOnce(fill(show, reply));
  else if (then) navigate(fill(then, reply));
  else if (announce === "ref" && reply.ref) toast(`Filed ${reply.ref}`, `${base}/items/${reply.ref}`);
  else if (reply[announce]) toast("Proposed, for an admin to accept");
  else if (reply.message) toast(reply.message);
  return true;
}

/** Once a person has seen the other text, their next save wins where the two clash. */
async function showBothTexts(form, error) {
  const current = await call(form.dataset.action.replace(/^\w+/, "GET"));
  if (form.elements.overrule) form.elements.overrule.value = current.version;
  else form.elements.was.value = current.text ?? current.description ?? current.prompt;
  const conflict = form.querySelector(".conflict");
  conflict.textContent = `${error.reason}\n\nCombine the two above and save again.`;
  conflict.hidden = false;
}

let inTurn = Promise.resolve();

/** The next title can be typed while this one is on its way. */
function submitRapidly(form) {
  const values = valuesOf(form);
  form.reset();
  form.elements.title.focus();
  const giveBack = (error) => {
    toast(`“${values.title}” was not filed. ${error.message}`);
    form.elements.title.value ||= values.title;
  };
  inTurn = inTurn.then(() => act(form, values)).then(() => void refresh(), giveBack);
}

async function submit(form) {
  if (form.matches("[data-rapid]")) return submitRapidly(form);
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  try {
    if (await act(form)) {
      form.reset();
      form.closest("dialog")?.close();
    }
  } catch (error) {
    if (error.code === "conflict" && form.querySelector(".conflict")) await showBothTexts(form, error);
    else toast(error.message);
  }
  form.ariaBusy = null;
  await refresh();
}

async function trigger(element) {
  if (element.ariaBusy) return;
  element.ariaBusy = "true";
  const typed = isEdited(element) ? element.value : null;
  try {
    await act(element);
    if (typed !== null) element.defaultValue = typed;
    element.ariaInvalid = null;
  } catch (error) {
    toast(error.message);
    if (typed !== null) element.ariaInvalid = "true";
  }
  element.ariaBusy = null;
  await refresh();
}

export function handleForms() {
  document.addEventListener("submit", (event) => {
    if (!event.target.dataset.action) return;
    event.preventDefault();
    submit(event.target);
  });
  document.addEventListener("change", ({ target }) => {
    // A date field reports each digit of a year as a change.
    const isHalfTyped = target.type === "date" && target.value.startsWith("0");
    if (target.matches("[type=checkbox][data-action]")) keepTicked(target, trigger(target));
    else if (target.matches(":is(select, input, textarea)[data-action]") && !isHalfTyped) trigger(target);
  });
  document.addEventListener("focusout", ({ target }) => target.matches("[data-action][aria-invalid]") && trigger(target));
  document.addEventListener("input", ({ target }) => {
    if (!target.dataset.taken) return;
    target.setCustomValidity(JSON.parse(target.dataset.taken).includes(target.value.trim()) ? "This exists already." : "");
  });
  document.addEventListener("click", ({ target }) => {
    if (target.matches("button[data-action]")) trigger(target);
  });
  document.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.form?.requestSubmit();
  });
}
