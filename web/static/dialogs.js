// Dialogs.

import { settle } from "./clicks.js";
import { toast } from "./toasts.js";

function openWith(id, text) {
  const dialog = document.getElementById(id);
  dialog.querySelector("[data-text]").textContent = text;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((done) => dialog.addEventListener("close", () => done(dialog.returnValue), { once: true }));
}

export async function confirmed(question, act) {
  const yes = document.querySelector("#confirm [value=yes]");
  yes.textContent = act;
  settle(yes);
  return (await openWith("confirm", question)) === "yes";
}

export async function showOnce(text) {
  await openWith("result", text);
  document.querySelector("#result [data-text]").textContent = "";
}

async function copy(source) {
  getSelection().selectAllChildren(source);
  // Without HTTPS there is no clipboard, and the selection has to do.
  await navigator.clipboard?.writeText(source.textContent).then(() => toast("Copied"), () => {});
}

/** A new issue can only be in a milestone of its own board. */
function offerMilestones() {
  const { board, milestone } = document.querySelector("#new-item form").elements;
  if (!milestone) return;
  for (const group of milestone.querySelectorAll("optgroup")) group.hidden = group.disabled = group.label !== board.value;
  if (milestone.selectedOptions[0].parentElement.hidden) milestone.value = "";
}

export function handleDialogs() {
  for (const event of ["focusin", "change", "refreshed"]) document.addEventListener(event, offerMilestones);
  document.addEventListener("click", ({ target }) => {
    const opener = target.closest("[data-open]");
    if (opener) document.getElementById(opener.dataset.open).showModal();
    if (target.matches("[data-close]")) target.closest("dialog").close();
    if (target.matches("[data-copy]")) copy(document.querySelector(target.dataset.copy));
    if (!target.closest(".switcher summary")) document.querySelector(".switcher").open = false;
  });
}
