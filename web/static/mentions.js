// After an @ in an editor, offers the members whose handle or name starts that way. Tab takes the first.

import { element } from "./elements.js";

const TYPING = /(?<![\w@])@([\w-]*)$/;
const MOST = 6;

const typedIn = (box) => box.value.slice(0, box.selectionStart).match(TYPING)?.[1];
const offersFor = (box) => box.closest(".editor")?.querySelector(".mentions");

function complete(box, handle) {
  box.setRangeText(`${handle} `, box.selectionStart - (typedIn(box) ?? "").length, box.selectionStart, "end");
  box.dispatchEvent(new Event("input", { bubbles: true }));
}

function offer(box) {
  const typed = typedIn(box)?.toLowerCase();
  const suits = ({ value, label }) => value !== "none" && [value, label.toLowerCase()].some((name) => name.startsWith(typed));
  const members = typed === undefined ? [] : [...document.getElementById("members").options].filter(suits);
  const buttons = members.slice(0, MOST).map(({ value, label }) => {
    const button = element("button", { type: "button", value, title: label, textContent: `@${value}` });
    button.onmousedown = (event) => event.preventDefault(); // The box keeps the focus, and a phone its keyboard.
    button.onclick = () => complete(box, value);
    return button;
  });
  offersFor(box).replaceChildren(...buttons);
  buttons.at(-1)?.scrollIntoView({ block: "nearest" });
}

export function handleMentions() {
  document.addEventListener("input", ({ target }) => target.matches(".editor textarea") && offer(target));
  document.addEventListener("focusout", ({ target }) => offersFor(target)?.replaceChildren());
  document.addEventListener("keydown", (event) => {
    const first = event.key === "Tab" && !event.shiftKey && offersFor(event.target)?.firstElementChild;
    if (!first || typedIn(event.target) === undefined) return;
    event.preventDefault();
    first.click();
  });
}
