// A control that writes acts once, and on what the person was looking at.

const WRITERS = `button[data-action], form[data-action] button:not([type=button], [type=reset]), [data-writes],
  [type=checkbox]:is([data-action], [data-line])`;
const SETTLING_MS = 500;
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

/** `onIgnored` explains a single click that did nothing. */
export function handleClicks(onIgnored) {
  let clicks = 0;
  const guard = (event) => {
    // A click on a label is passed on to its box, and not every browser passes its count on.
    clicks = event.detail || (event.target.matches("input") ? clicks : 0);
    const control = event.target.closest(WRITERS);
    const isEarly = settling.has(control) && (clicks || settling.get(control).meansOther);
    if (!control || !(clicks > 1 || isEarly)) return;
    event.preventDefault();
    event.stopPropagation();
    if (clicks < 2) onIgnored();
  };
  document.addEventListener("click", guard, true);
  document.addEventListener("keydown", (event) => {
    clicks = 0;
    if (event.repeat && event.key === "Enter" && !event.target.matches("textarea")) event.preventDefault();
  }, true);
}
