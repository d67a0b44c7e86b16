// A control that writes acts once, and on what the person was looking at.

const WRITERS = `button[data-action], form[data-action] button:not([type=button], [type=reset]), [data-writes],
  [type=checkbox]:is([data-action], [data-line])`;
const SETTLING_MS = 500;
const DOUBLE_PRESS_MS = 400;
const NOTICED_PX = 6;

/** The controls that are too new to have been aimed at, each with its timer and whether its meaning is new too. */
const settling = new Map();

/** What a control would do. An element can come to stand for another one when the page is updated. */
export function meaningOf(control) {
  const { action, body } = (control.closest("[data-action]") ?? control).dataset;
  return [action, body, control.matches("[data-line]") ? control.parentElement.textContent : ""].join(" ");
}

/** For a moment, the control ignores clicks. With `meansOther`, it ignores the keyboard too. */
export function settle(control, meansOther = false) {
  clearTimeout(settling.get(control)?.timer);
  const release = () => (settling.delete(control), (control.ariaDisabled = null));
  settling.set(control, { meansOther, timer: setTimeout(release, SETTLING_MS) });
  control.ariaDisabled = "true";
}

function inSight() {
  const places = [...document.querySelectorAll(WRITERS)].map((control) => [control, control.getBoundingClientRect()]);
  const shown = places.filter(([, box]) => box.width && box.bottom > 0 && box.top < innerHeight);
  return new Map(shown.map(([control, { x, y }]) => [control, { x, y, meaning: meaningOf(control) }]));
}

/** Runs `change`, and lets each control settle that it brings into sight, moves or gives another meaning. */
export function guarding(change) {
  const before = inSight();
  change();
  const isSame = (one, other) => one.meaning === other.meaning && Math.hypot(one.x - other.x, one.y - other.y) < NOTICED_PX;
  const places = [...before.values()];
  for (const [control, place] of inSight()) {
    if (!places.some((earlier) => isSame(earlier, place))) settle(control, before.has(control) && before.get(control).meaning !== place.meaning);
  }
}

function stop(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

/** By the second press of Enter, the focus may be on a link, or in a dialog that shows a key once. */
function handleEnter() {
  let pressed = -Infinity;
  document.addEventListener("keydown", (event) => {
    const isEnter = event.key === "Enter" && !event.isComposing && !event.target.matches("textarea");
    if (isEnter && (event.repeat || event.timeStamp - pressed < DOUBLE_PRESS_MS)) return stop(event);
    pressed = isEnter ? event.timeStamp : -Infinity;
  }, true);
  for (const type of ["input", "pointerdown"]) document.addEventListener(type, () => (pressed = -Infinity), true);
}

/** `onIgnored` explains a single click that did nothing. */
export function handleClicks(onIgnored) {
  let clicks = 0;
  /** Once a first click has acted, the second is for nothing that has come to lie there, be it a link. */
  let hasActed = false;
  document.addEventListener("click", (event) => {
    // A click on a label is passed on to its box, and not every browser passes its count on.
    clicks = event.detail || (event.target.matches("input") ? clicks : 0);
    const control = event.target.closest(WRITERS);
    if (clicks > 1) return (control || hasActed) && stop(event);
    hasActed = Boolean(control ?? event.target.closest("[role=option]"));
    if (!settling.has(control) || !(clicks || settling.get(control).meansOther)) return;
    stop(event);
    onIgnored();
  }, true);
  document.addEventListener("mousedown", (event) => event.detail > 1 && hasActed && stop(event), true);
  document.addEventListener("keydown", () => (clicks = 0), true);
  handleEnter();
}
