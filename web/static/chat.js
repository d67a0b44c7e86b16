// The chat's message box: sending, and suggesting skills after a leading slash.

import { base, call } from "./api.js";
import { element } from "./elements.js";
import { navigate } from "./live.js";
import { save } from "./saves.js";
import { forTab } from "./storage.js";

const [form, box, list, turns] = ["composer", "message", "suggestions", "turns"].map((id) => document.getElementById(id));
const hasKeyboard = matchMedia("(hover: hover)").matches;

const showLatest = () => turns?.scrollTo(0, turns.scrollHeight);

function write(text) {
  box.value = text;
  box.dispatchEvent(new Event("input", { bubbles: true }));
  box.focus();
}

function select(index) {
  const all = [...list.children];
  const chosen = all.at(index % all.length);
  for (const option of all) option.ariaSelected = String(option === chosen);
  box.ariaActiveDescendantElement = chosen ?? null;
  chosen?.scrollIntoView({ block: "nearest" });
}

function suggest() {
  const typed = box.value.match(/^\/(\S*)$/)?.[1].toLowerCase();
  const found = [...document.getElementById("playbooks").options].filter(({ value }) => typed !== undefined && value.includes(typed));
  found.sort((a, b) => b.value.startsWith(typed) - a.value.startsWith(typed));
  list.replaceChildren(...found.map(({ value, text }) => {
    const option = element("li", { role: "option" });
    option.dataset.skill = value;
    option.append(element("strong", { textContent: `/${value}` }), ` ${text}`);
    return option;
  }));
  list.hidden = !found.length;
  select(0);
}

function onKey(event) {
  if (event.isComposing || event.shiftKey || event.ctrlKey || event.metaKey) return;
  const at = [...list.children].findIndex((option) => option.ariaSelected === "true");
  const take = () => write(`/${list.children[at].dataset.skill} `);
  const keys = list.hidden
    ? { Enter: hasKeyboard && (() => form.requestSubmit()) }
    : { ArrowDown: () => select(at + 1), ArrowUp: () => select(at - 1), Enter: take, Tab: take, Escape: () => (list.hidden = true) };
  if (!keys[event.key]) return;
  event.preventDefault();
  event.stopPropagation();
  keys[event.key]();
}

let latest;
let thread = form?.dataset.thread || undefined;

/** The box empties at once, so that the next message can be typed. One that is refused comes back. */
function send(event) {
  event.preventDefault();
  event.stopPropagation();
  const text = box.value;
  if (!text.trim()) return;
  write("");
  const post = async () => void (thread = (await call(form.dataset.action, { text, thread })).id);
  const mine = (latest = save({ send: post, putBack: () => write([text, box.value].filter(Boolean).join("\n")), what: "the message" }));
  mine.then(() => {
    if (turns) return showLatest();
    if (!thread || latest !== mine) return;
    forTab.set("typed on", box.value);
    write("");
    navigate(`${base}/chat/${thread}`);
  });
}

if (!location.search.includes("all=")) showLatest();
if (form) {
  form.addEventListener("submit", send);
  box.addEventListener("input", suggest);
  box.addEventListener("keydown", onKey);
  document.addEventListener("click", ({ target }) => {
    const name = target.closest("[data-skill]")?.dataset.skill;
    if (name) write(`/${name} ${box.value.replace(/^\/\S*\s*/, "")}`);
    else if (target !== box) list.hidden = true;
  });
  if (forTab.get("typed on")) write(forTab.get("typed on"));
  forTab.remove("typed on");
  if (hasKeyboard) box.focus();
}
