// Forms, fields and buttons name their REST route in `data-action`. Their other data attributes:
//   body      JSON to send along            confirm   a question to ask first
//   show      a reply to put on screen      then      where to go afterwards
//   announce  a key of the reply to toast   draft     keep the form as it is while someone types
// A `{name}` in a route is filled from the form, and in `show` and `then` from the reply.

import { call } from "./api.js";
import { confirmed, showOnce, toast } from "./dialogs.js";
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

function valuesOf(element) {
  const values = JSON.parse(element.dataset.body ?? "{}");
  // In a PATCH an empty field clears its value. Anywhere else it is left out.
  const keepsEmpty = element.dataset.action.startsWith("PATCH") || !element.elements;
  for (const field of element.elements ?? [element]) {
    const renamed = element.querySelector(`[data-names="${field.name}"]`)?.value;
    if (field.dataset.sends) values[field.value] = [field.dataset.sends];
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

async function act(element) {
  const { confirm, show, then, announce } = element.dataset;
  if (confirm && !(await confirmed(confirm))) return false;
  const values = valuesOf(element);
  let reply;
  try {
    reply = await perform(element, values);
  } catch (error) {
    if (error.code !== "unconfirmed") throw error;
    if (!(await confirmed(`${error.reason}.`))) return false;
    reply = await perform(element, { ...values, yes: true });
  }
  if (show) showOnce(fill(show, reply));
  else if (then) navigate(fill(then, reply));
  else if (reply[announce]) toast(announce === "ref" ? `Filed ${reply.ref}` : "Proposed, for an admin to accept");
  else if (reply.message) toast(reply.message);
  return true;
}

/** Once a person has seen the other text, their next save wins where the two clash. */
async function showBothTexts(form, error) {
  const current = await call(form.dataset.action.replace(/^\w+/, "GET"));
  if (form.elements.overrule) form.elements.overrule.value = current.version;
  else form.elements.was.value = current.text;
  const conflict = form.querySelector(".conflict");
  conflict.textContent = `${error.reason}\n\nCombine the two above and save again.`;
  conflict.hidden = false;
}

async function submit(form) {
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
  await act(element).catch((error) => toast(error.message));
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
    if (target.matches(":is(select, input, textarea)[data-action]") && !isHalfTyped) trigger(target);
  });
  document.addEventListener("click", ({ target }) => {
    if (target.matches("button[data-action]")) trigger(target);
  });
  document.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.form?.requestSubmit();
  });
}
