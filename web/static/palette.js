// A list to choose from by typing.

import { element } from "./elements.js";

const dialog = document.getElementById("palette");
const [input, list] = dialog.children;
let options = [];
let active = 0;
/** The search for what the field holds, until it has been answered. */
let pending = null;

function draw(note) {
  const rows = options.map((option, n) => {
    const row = element("li", { id: `option-${n}`, role: "option", textContent: option.label });
    row.ariaSelected = String(n === active);
    row.onclick = () => pick(option);
    return row;
  });
  const none = element("li", { role: "option", ariaDisabled: "true", className: "faint", textContent: note ?? "Nothing matches" });
  list.replaceChildren(...rows, ...(note || !rows.length ? [none] : []));
  input.setAttribute("aria-activedescendant", rows[active]?.id ?? "");
  rows[active]?.scrollIntoView({ block: "nearest" });
}

function pick(option) {
  if (!option) return;
  pending = null;
  dialog.close();
  option.run();
}

/** An Enter that came before the answer takes its first option, unless that is only a guess. */
async function addFound(search) {
  const mine = (pending = {});
  draw("Searching…");
  const [found, failure] = await search(input.value.trim()).then((found) => [found], (error) => [[], error.message]);
  if (pending !== mine) return;
  pending = null;
  const chosen = mine.hasMoved && options[active];
  options = [...found.filter(({ isExact }) => isExact), ...options, ...found.filter(({ isExact }) => !isExact)];
  active = Math.max(options.indexOf(chosen), 0);
  draw(failure);
  if (mine.isEntered && dialog.open && !options[0]?.isGuess) pick(options[0]);
}

/** `fixed` options are `{ label, run }`. `search` may add more for what was typed, and one that `isExact` comes first. */
export function choose(prompt, fixed, search) {
  input.value = "";
  input.placeholder = prompt;
  input.oninput = () => {
    const typed = input.value.trim().toLowerCase();
    options = fixed.filter((option) => typed.split(" ").every((word) => option.label.toLowerCase().includes(word)));
    [active, pending] = [0, null];
    if (search && typed) addFound(search);
    else draw();
  };
  input.oninput();
  dialog.showModal();
}

input.addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: options.length - 1 }[event.key];
  if (event.isComposing || (step === undefined && event.key !== "Enter")) return;
  event.preventDefault();
  if (step !== undefined) {
    active = (active + step) % options.length || 0;
    if (pending) pending.hasMoved = options.length > 0;
    draw(pending ? "Searching…" : undefined);
  } else if (pending && !pending.hasMoved && (!options.length || /\d/.test(input.value))) {
    // No command matches, or the text may be a reference, which would come before one.
    pending.isEntered = true;
  } else pick(options[active]);
});
