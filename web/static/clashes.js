// Two people changed the same lines of a text. Until one of them chooses, every save is refused in the same way.
// A form names what a text started from in a hidden field with `data-base-of`. A field that saves by itself has `data-merges`,
// which names the argument where that is not `was`.

import { settle } from "./clicks.js";
import { isChanged, keyOf, markSaved } from "./drafts.js";
import { element } from "./elements.js";
import { refresh } from "./live.js";
import { lasting } from "./storage.js";
import { toast } from "./toasts.js";

const CHOICES = { theirs: "Keep theirs", mine: "Use mine", both: "Combine by hand" };
const CONTROLS = "form:has(.conflict), [data-merges]";

/** By control: the server's `texts`, each with what was `sent`, and whether someone `isCombining` them. */
const clashes = new WeakMap();

const fieldOf = (control, { field }) => control.elements?.[field] ?? control;
const baseOf = (field) => field.form?.querySelector(`[data-base-of="${field.name}"]`);
const panelOf = (control) => control.closest(":has(.conflict)").querySelector(".conflict");
const storedAs = (control) => `${keyOf(control)} clash`;
const isAsSent = (control, { texts }) => texts.every((text) => fieldOf(control, text).value === text.sent);

function side(name, label, { lines, marked }) {
  const pieces = marked.map((piece, n) => (n % 2 ? element("mark", {}, piece) : piece));
  const words = lines.length ? element("p", {}, ...pieces) : element("p", { className: "faint" }, "Nothing: these lines are deleted");
  return element("div", { className: name }, element("small", {}, label), words);
}

function differences({ field, parts }) {
  return parts.flatMap((part, n) => {
    if (part.lines) return [];
    const before = parts.slice(0, n).flatMap(({ lines }) => lines ?? [null]).findLast((line) => line !== "");
    const place = element("p", { className: "place" }, element("strong", {}, field), before ? ` after “${before}”` : "");
    return element("div", { className: "difference" }, place, side("theirs", "Theirs", part.theirs), side("mine", "Mine", part.mine));
  });
}

function choiceButton(control, [choice, label]) {
  const button = element("button", { type: "button", textContent: label, onclick: () => choose(control, choice) });
  button.dataset.writes = "";
  settle(button);
  return button;
}

function advice(control, clash) {
  if (clash.isCombining) return "Both versions are in your text, theirs first. Make one of them, and save.";
  if (!isAsSent(control, clash)) return "You have changed your text since. Save to compare again.";
  return "Your text is not saved yet. Their other changes stay, whichever you choose.";
}

function keep(control, clash) {
  clashes.set(control, clash);
  // A form's own draft holds its texts.
  const draft = control.elements ? null : { value: control.value, was: control.defaultValue };
  lasting.set(storedAs(control), JSON.stringify({ ...clash, draft }));
  panelOf(control).querySelector(".advice").textContent = advice(control, clash);
  panelOf(control).querySelector(".buttons").hidden = !awaitsChoice(control);
}

function draw(control, clash) {
  panelOf(control).replaceChildren(
    element("p", { role: "alert" }, element("strong", {}, "Someone changed the same lines. "), element("span", { className: "advice" })),
    ...clash.texts.flatMap(differences),
    element("p", { className: "buttons" }, ...Object.entries(CHOICES).map((choice) => choiceButton(control, choice))),
  );
  panelOf(control).hidden = false;
  keep(control, clash);
}

function chosenText({ parts }, choice, field) {
  const linesOf = (part) => part.lines ?? (choice === "both" ? [...part.theirs.lines, ...part.mine.lines] : part[choice].lines);
  return parts.flatMap(linesOf).join(field.matches("textarea") ? "\n" : " ");
}

/** From here on, the edit starts from their text. */
function choose(control, choice) {
  const clash = clashes.get(control);
  for (const text of clash.texts) {
    const field = fieldOf(control, text);
    markSaved(field, text.now);
    field.value = chosenText(text, choice, field);
    if (baseOf(field)) baseOf(field).value = text.now;
    field.dispatchEvent(new Event("input", { bubbles: true }));
  }
  if (choice === "both") {
    keep(control, { ...clash, isCombining: true });
    return fieldOf(control, clash.texts[0]).focus();
  }
  forgetClash(control);
  if (control.dataset.action.startsWith("POST") || [...(control.elements ?? [control])].some(isChanged)) {
    return control.elements ? control.requestSubmit() : control.dispatchEvent(new Event("chosen", { bubbles: true }));
  }
  control.reset?.();
  toast("Kept theirs");
  refresh();
}

export const isClash = (error) => Boolean(error.details?.texts);

export function awaitsChoice(control) {
  const clash = clashes.get(control);
  return Boolean(clash && !clash.isCombining && isAsSent(control, clash));
}

/** `values` are those of the refused request. */
export function showClash(control, error, values) {
  draw(control, { texts: error.details.texts.map((text) => ({ ...text, sent: values[text.field] })) });
  panelOf(control).scrollIntoView({ block: "nearest" });
}

export function forgetClash(control) {
  if (!clashes.delete(control)) return;
  lasting.remove(storedAs(control));
  panelOf(control).hidden = true;
  panelOf(control).replaceChildren();
}

/** For a form in which someone types on after it was saved. `sent` maps its fields to their texts. */
export function goOnFrom(form, sent) {
  for (const [field, text] of sent) if (baseOf(field)) baseOf(field).value = text;
  forgetClash(form);
}

function restore(control) {
  const clash = JSON.parse(lasting.get(storedAs(control)));
  if (!clash) return;
  if (clash.draft) Object.assign(control, { defaultValue: clash.draft.was, value: clash.draft.value });
  if (clash.texts.some((text) => isChanged(fieldOf(control, text)))) draw(control, clash);
  else lasting.remove(storedAs(control));
}

/** After the drafts are back. */
export function handleClashes() {
  document.querySelectorAll(CONTROLS).forEach(restore);
  document.addEventListener("input", ({ target }) => {
    const control = target.form ?? target;
    if (clashes.has(control)) keep(control, clashes.get(control));
  });
  document.addEventListener("reset", ({ target }) => forgetClash(target));
  // Escape takes back what was typed into a field that saves by itself.
  document.addEventListener("keyup", ({ key }) => {
    const dropped = key === "Escape" && [...document.querySelectorAll("[data-merges]")].find((each) => clashes.has(each) && !isChanged(each));
    if (dropped) (forgetClash(dropped), refresh());
  });
}
