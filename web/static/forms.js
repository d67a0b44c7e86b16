// Forms, selects and buttons name their REST route in `data-action`.

import { call, toast } from "./api.js";
import { refresh } from "./live.js";

export async function send(route, body) {
  try {
    await call(route, body);
  } catch (error) {
    toast(error.message);
  }
  await refresh();
}

async function submit(form) {
  const conflict = form.querySelector(".conflict");
  const focused = document.activeElement;
  form.inert = true;
  try {
    await call(form.dataset.action, Object.fromEntries(new FormData(form)));
    form.reset();
    form.closest("details")?.removeAttribute("open");
    if (conflict) conflict.hidden = true;
  } catch (error) {
    if (conflict && error.code === "conflict") await showBothTexts(form, conflict, error);
    else toast(error.message);
  }
  form.inert = false;
  focused.focus();
  await refresh();
}

/** Once a person has seen the other text, their next save wins where the two clash. */
async function showBothTexts(form, conflict, error) {
  const current = await call(form.dataset.action.replace("PATCH", "GET"));
  form.elements.overrule.value = current.version;
  conflict.textContent = `${error.reason}\n\nCombine the two above and save again.`;
  conflict.hidden = false;
}

export function handleForms() {
  document.addEventListener("submit", (event) => {
    event.preventDefault();
    submit(event.target);
  });
  document.addEventListener("change", ({ target }) => {
    if (target.matches("select[data-action]")) send(target.dataset.action, { [target.name]: target.value });
  });
  document.addEventListener("click", ({ target }) => {
    if (target.matches("button[data-action]")) send(target.dataset.action, { ref: target.dataset.ref });
  });
  document.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.form?.requestSubmit();
  });
}
