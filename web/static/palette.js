// A list to choose from by typing.

import { element } from "./elements.js";

const dialog = document.getElementById("palette");
const [input, list] = dialog.children;
let options = [];
let active = 0;
let asked = 0;

function draw() {
  const rows = options.map((option, n) => {
    const row = element("li", { id: `option-${n}`, role: "option", textContent: option.label });
    row.ariaSelected = String(n === active);
    row.onclick = () => pick(option);
    return row;
  });
  list.replaceChildren(...rows);
  input.setAttribute("aria-activedescendant", rows[active]?.id ?? "");
  rows[active]?.scrollIntoView({ block: "nearest" });
}

function pick(option) {
  dialog.close();
  option?.run();
}

/** `fixed` options are `{ label, run }`. `search` may add more for what was typed. */
export function choose(prompt, fixed, search = async () => []) {
  input.value = "";
  input.placeholder = prompt;
  input.oninput = async () => {
    const [typed, mine] = [input.value.trim().toLowerCase(), ++asked];
    options = fixed.filter((option) => typed.split(" ").every((word) => option.label.toLowerCase().includes(word)));
    active = 0;
    draw();
    const found = typed ? await search(typed) : [];
    if (mine === asked && found.length) {
      options.push(...found);
      draw();
    }
  };
  input.oninput();
  dialog.showModal();
}

input.addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: options.length - 1 }[event.key];
  if (step === undefined && event.key !== "Enter") return;
  event.preventDefault();
  if (step === undefined) return pick(options[active]);
  active = (active + step) % options.length || 0;
  draw();
});
