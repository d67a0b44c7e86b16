// Two people changed the same lines of a text.

import { call } from "./api.js";

/** Once a person has seen the other text, their next save wins where the two clash. */
export async function showClash(form, error) {
  const current = await call(form.dataset.action.replace(/^\w+/, "GET"));
  if (form.elements.overrule) form.elements.overrule.value = current.version;
  else form.elements.was.value = current.text ?? current.description ?? current.prompt;
  const conflict = form.querySelector(".conflict");
  conflict.textContent = `${error.reason}\n\nCombine the two above and save again.`;
  conflict.hidden = false;
}
