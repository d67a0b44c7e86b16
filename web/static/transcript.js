// The reader's place in a transcript. At its end the page follows the run, and anywhere else it stays put.

import { extras } from "./live.js";
import { forTab } from "./storage.js";
import { catchUp, rowOf } from "./transcript-blocks.js";
import { showChanges } from "./transcript-changes.js";
import { source } from "./transcript-parts.js";

const AT_END_PX = 30;

const [run, reader, story, follow] = ["run", "reader", "story", "follow"].map((id) => document.getElementById(id));
let isFollowing = "live" in run.dataset;
let lastSeen = run.dataset.last;
let lastTop = 0;

const fromEnd = () => reader.scrollHeight - reader.scrollTop - reader.clientHeight;

/** After each scroll and each change of height. A page that shrinks moves the place up too, but leaves it at the end. */
function settle() {
  const moved = reader.scrollTop - lastTop;
  if (moved < 0 && fromEnd() > 1) isFollowing = false;
  else if (moved > 0 && fromEnd() < AT_END_PX) isFollowing = true;
  show();
}

function show() {
  reader.style.overflowAnchor = isFollowing ? "none" : "";
  if (isFollowing) [reader.scrollTop, lastSeen] = [reader.scrollHeight, run.dataset.last];
  lastTop = reader.scrollTop;
  const hasNews = lastSeen !== run.dataset.last;
  follow.hidden = fromEnd() < AT_END_PX || !(hasNews || "live" in run.dataset);
  const words = hasNews ? "New steps" : "Follow";
  if (follow.lastChild.textContent !== words) follow.lastChild.textContent = words;
}

function stopFollowing() {
  isFollowing = false;
  show();
}

function goTo(place) {
  isFollowing = place === "end";
  if (!isFollowing) reader.scrollTop = 0;
  show();
  reader.focus({ preventScroll: true, focusVisible: false });
}

async function goToLinkedStep() {
  const number = /^#step-(\d+)$/.exec(location.hash)?.[1];
  if (!number) return;
  stopFollowing();
  const row = await rowOf(Number(number));
  row?.querySelector("details")?.toggleAttribute("open", true);
  row?.scrollIntoView();
  row?.querySelector("summary")?.focus({ preventScroll: true });
}

/** Back and a reload return to a step, since the room that stands in for unloaded rows is only a guess. */
async function keepPlace() {
  const key = `step ${source}`;
  const left = performance.getEntriesByType("navigation")[0].type !== "navigate" && JSON.parse(forTab.get(key));
  addEventListener("pagehide", () => {
    const { top } = reader.getBoundingClientRect();
    const row = [...reader.querySelectorAll(".step")].find((each) => each.getBoundingClientRect().bottom > top);
    forTab.set(key, JSON.stringify(row && !isFollowing ? { id: row.id, below: row.getBoundingClientRect().top - top } : null));
  });
  if (!left) return goToLinkedStep();
  stopFollowing();
  const row = await rowOf(Number(left.id.slice("step-".length)));
  if (row) reader.scrollTop += row.getBoundingClientRect().top - reader.getBoundingClientRect().top - left.below;
}

reader.addEventListener("scroll", settle, { passive: true });
story.addEventListener("rows-changed", settle);

reader.addEventListener("keydown", (event) => {
  const place = { Home: "start", End: "end" }[event.key];
  if (place && !event.target.matches("input, textarea, pre, .prose")) event.preventDefault(), goTo(place);
});

run.addEventListener("click", ({ target }) => {
  const place = target.closest("[data-scroll]")?.dataset.scroll;
  if (place) goTo(place);
  // Whoever unfolds a step wants to read it.
  else if (target.closest(".step > details:not([open]) > summary")) stopFollowing();
});

// What was sent shows at the end.
run.addEventListener("submit", () => ((isFollowing = true), show()));

document.addEventListener("refreshed", () => {
  if (run.dataset.source !== source) return location.reload();
  settle();
  catchUp();
  settle();
  showChanges();
});

addEventListener("hashchange", goToLinkedStep);
const sizes = new ResizeObserver(settle);
for (const element of [story, reader]) sizes.observe(element);
extras.set("n.steps", 0);
catchUp();
show();
if (document.activeElement === document.body) reader.focus({ preventScroll: true, focusVisible: false });
keepPlace();
showChanges();
