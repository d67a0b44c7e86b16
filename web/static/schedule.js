// The schedule field: presets, time zones, and the next times as someone types.

import { call } from "./api.js";
import { element } from "./elements.js";
import { dayIn } from "./times.js";
import { capitalized } from "./words.js";

const TYPING_MS = 200;
const asked = new WeakMap();

const inputs = (box) => ["schedule", "timezone"].map((name) => box.querySelector(`[name=${name}]`));

async function preview(box) {
  const [schedule, timezone] = inputs(box).map((input) => input.value.trim());
  const question = `${schedule}\n${timezone}`;
  if (asked.get(box) === question) return;
  asked.set(box, question);
  const reply = schedule && (await call("GET /api/schedules/preview", { schedule, timezone }).catch((error) => error));
  if (asked.get(box) !== question) return;
  const output = box.querySelector("output");
  output.classList.toggle("refused", reply instanceof Error);
  if (!reply.words) return output.replaceChildren(reply.message ?? "");
  const words = capitalized(reply.words);
  output.replaceChildren(element("strong", {}, words), ...reply.next.map((time) => element("span", {}, time.words)));
}

function previewAll() {
  for (const box of document.querySelectorAll("[data-schedule]")) if (box.checkVisibility()) preview(box);
}

/** The time of day that was typed stays. */
function applyPreset(button) {
  const [input] = inputs(button.closest("[data-schedule]"));
  const time = input.value.match(/\d{1,2}(:\d\d)? ?[ap]m|\d{1,2}:\d\d/i)?.[0] ?? "09:00";
  input.value = button.dataset.preset.replace("{time}", time).replace("{tomorrow}", dayIn(1));
  input.dispatchEvent(new Event("input", { bubbles: true }));
  input.focus();
}

const zones = element("datalist", { id: "time-zones" });
zones.append(...new Set(["UTC", ...Intl.supportedValuesOf("timeZone")]).values().map((zone) => new Option(zone)));
document.body.append(zones);

let typing;
for (const type of ["input", "reset", "toggle", "focusin", "refreshed"]) {
  const soon = () => {
    clearTimeout(typing);
    typing = setTimeout(previewAll, TYPING_MS);
  };
  document.addEventListener(type, soon, { capture: true });
}
document.addEventListener("click", ({ target }) => target.dataset.preset && applyPreset(target));
previewAll();
