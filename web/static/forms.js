// Forms and buttons with a `data-action`. Besides those in requests.js, they may have these data attributes:
//   confirm   a question to ask first       show      a part of the reply to put on screen, once
//   then      where to go afterwards        announce  `ref`, where the reply is a new item
//   rapid     empty the form at once        taken     values that a field refuses
// A `{name}` in `show` and `then` is filled from the reply.

import { answer, answerAt } from "./answers.js";
import { goOnFrom, isClash, showClash } from "./clashes.js";
import { meaningOf } from "./clicks.js";
import { showOnce } from "./dialogs.js";
import { isChanged, isTyped, markSaved } from "./drafts.js";
import { refresh } from "./live.js";
import { fill, perform, requestOf } from "./requests.js";
import { allSent, save } from "./saves.js";
import { segment } from "./segments.js";
import { complain } from "./toasts.js";
import { attachWhenFiled, uploadsOf } from "./uploads.js";

/** By meaning, since a control can be drawn anew while it is busy. */
const underWay = new Set();

/** A control stays busy until the page shows what it did. `work` returns true where it leads to another page. */
export async function whileBusy(control, work) {
  const meaning = meaningOf(control);
  if (underWay.has(meaning)) return;
  underWay.add(meaning);
  control.ariaBusy = "true";
  const isLeaving = await work().catch((error) => complain(error.message));
  let isFree = false;
  const free = () => isFree || ((isFree = true), underWay.delete(meaning), (control.ariaBusy = null));
  if (isLeaving) return addEventListener("pageshow", free, { once: true });
  // Until then, a form is back at its values from before. Sent again, those would undo the change. A new text can follow at once.
  if ([...(control.elements ?? [])].some(isChanged)) free();
  control.addEventListener("input", free, { once: true });
  await refresh(free);
}

function tell(request, outcome) {
  const { show, then } = request;
  if (show) showOnce(fill(show, outcome.reply));
  else if (then) answerAt(then === "{url}" ? outcome.reply.url : fill(then, outcome.reply, segment), outcome, request);
  else answer(outcome, request);
  return Boolean(then && !show);
}

const textsOf = (form) => new Map([...form.elements].filter(isTyped).map((field) => [field, field.value]));

/** Words that were typed while the form was on its way stay, as the start of the next text or as a further edit. */
function clearSent(form, sent) {
  const typedOn = [...sent].filter(([field, text]) => field.value !== text);
  if (typedOn.length && form.matches("[data-draft]")) {
    for (const [field, text] of sent) markSaved(field, text);
    goOnFrom(form, sent);
    return form.querySelector("textarea")?.dispatchEvent(new Event("input", { bubbles: true }));
  }
  const rests = typedOn.map(([{ value }, text]) => (value.startsWith(text) ? value.slice(text.length).trimStart() : value));
  form.reset();
  for (const [n, [field]] of typedOn.entries()) {
    field.value = rests[n];
    field.dispatchEvent(new Event("input", { bubbles: true }));
  }
  if (!rests.some(Boolean)) form.closest("dialog")?.close();
}

async function submit(form, submitter) {
  await uploadsOf(form);
  const [request, sent] = [requestOf(form, submitter), textsOf(form)];
  await allSent();
  let outcome;
  try {
    outcome = await perform(request);
  } catch (error) {
    if (!isClash(error)) throw error;
    showClash(form, error, request.values);
  }
  if (!outcome) return false;
  await attachWhenFiled(form, outcome.reply);
  clearSent(form, sent);
  return tell(request, outcome);
}

/** The next title can be typed while this one is on its way. */
function submitRapidly(form) {
  const [request, { title }] = [requestOf(form), form.elements];
  form.reset();
  title.focus();
  const putBack = () => (title.value ||= request.values.title);
  save({ send: () => perform(request), putBack, what: `“${request.values.title}”`, announce: request.announce });
}

async function press(button) {
  const request = requestOf(button);
  await allSent();
  const outcome = await perform(request);
  return outcome && tell(request, outcome);
}

export function handleForms() {
  document.addEventListener("submit", (event) => {
    const form = event.target;
    if (!form.dataset.action) return;
    event.preventDefault();
    if (form.matches("[data-rapid]")) submitRapidly(form);
    else whileBusy(form, () => submit(form, event.submitter));
  });
  document.addEventListener("input", ({ target }) => {
    if (!target.dataset.taken) return;
    target.setCustomValidity(JSON.parse(target.dataset.taken).includes(target.value.trim()) ? "This exists already." : "");
  });
  document.addEventListener("click", ({ target }) => {
    const button = target.closest("button[data-action]");
    if (button) whileBusy(button, () => press(button));
  });
  document.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && !event.repeat) event.target.form?.requestSubmit();
  });
}
