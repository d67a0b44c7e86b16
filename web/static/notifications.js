// The browser's notifications, for each new thing that needs the reader. All tabs share one record of what is not new.

import { base, call, memberId } from "./api.js";
import { navigate } from "./live.js";
import { lasting, records } from "./storage.js";
import { complain, toast } from "./toasts.js";
import { counted } from "./words.js";

const KEY = `${base} notifications ${memberId}`;
const MOST_AT_ONCE = 3;
/** Of those that have gone, in case one comes back. */
const REMEMBERED = 500;
const KINDS = { approval: "Approval", question: "Question", plan: "Plan", review: "Review", release: "Release", proposal: "Proposal", held: "Held run", notice: "Notice" };

/** Browsers have neither over plain HTTP, but on localhost. */
const isOffered = Boolean(window.Notification && navigator.locks);
const isOn = () => isOffered && Notification.permission === "granted" && Boolean(lasting.get(KEY));
let seen;

function notify(title, { id, title: body, page }) {
  const notification = new Notification(title, { body, tag: `${KEY} ${id}` });
  notification.onclick = () => {
    notification.close();
    focus();
    navigate(base + page);
  };
}

/** Notes all that waits, and returns what no tab had noted. Unlike localStorage, IndexedDB shows one tab's write to the next at once. */
function takeNew() {
  seen ??= records("mustered-notifications", "seen");
  return navigator.locks.request(KEY, async () => {
    const { items } = await call("GET /api/home/needs", { limit: 0 });
    const before = new Set((await seen.get(KEY))?.needs);
    const needs = [...new Set([...items.map(({ id }) => id), ...before])].slice(0, items.length + REMEMBERED);
    await seen.put({ id: KEY, needs });
    return items.filter(({ id }) => !before.has(id));
  });
}

export async function announce() {
  const found = isOn() ? await takeNew().catch(() => []) : [];
  if (found.length > MOST_AT_ONCE) {
    return notify(`${counted(found.length, "new thing")} need you`, { ...found[0], page: "/home" });
  }
  for (const need of found) notify([KINDS[need.kind], need.ref].filter(Boolean).join(" · "), need);
}

function showSwitch() {
  const button = document.getElementById("notify-me");
  if (!button) return;
  button.hidden = !isOffered;
  button.toggleAttribute("data-on", isOn());
  button.lastElementChild.textContent = isOn() ? "Stop notifying me" : "Notify me";
}

async function toggle() {
  if (isOn()) return lasting.remove(KEY), toast("This browser no longer notifies you");
  if ((await Notification.requestPermission()) !== "granted") throw new Error("The browser blocks notifications from this site. Allow them in its site settings");
  await takeNew();
  if (!lasting.set(KEY, "on")) throw new Error("The browser's storage is full or switched off, so it cannot notify you");
  toast("This browser notifies you of each new thing that needs you, while a tab is open");
}

export function handleNotifications() {
  // What waits when a page opens is not news.
  if (isOn()) takeNew().catch(() => {});
  showSwitch();
  addEventListener("storage", showSwitch);
  document.getElementById("notify-me")?.addEventListener("click", () => toggle().catch((error) => complain(error.message)).then(showSwitch));
}
