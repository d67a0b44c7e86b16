// The reader's place in a transcript. At its end the page follows the run, and anywhere else it stays put.

import { extras } from "./live.js";
import { catchUp, rowOf } from "./transcript-blocks.js";
import { showChanges } from "./transcript-changes.js";
import { source } from "./transcript-parts.js";

const AT_END_PX = 30;

const [run, reader, story, follow] = ["run", "reader", "story", "follow"].map((id) => document.getElementById(id));
let isFollowing = "live" in run.dataset;
let lastSeen = run.dataset.last;
let lastTop = 0;

const isAtEnd = () => reader.scrollHeight - reader.scrollTop - reader.clientHeight < AT_END_PX;

function settle() {
  if (isFollowing) [reader.scrollTop, lastSeen] = [reader.scrollHeight, run.dataset.last];
  lastTop = reader.scrollTop;
  const hasNews = lastSeen !== run.dataset.last;
  follow.hidden = isFollowing || isAtEnd() || !(hasNews || "live" in run.dataset);
  follow.lastChild.textContent = hasNews ? "New steps" : "Follow";
}

function goTo(place) {
  isFollowing = place === "end";
  if (!isFollowing) reader.scrollTop = 0;
  settle();
  reader.focus({ preventScroll: true, focusVisible: false });
}

async function goToLinkedStep() {
  const number = /^#step-(\d+)$/.exec(location.hash)?.[1];
  if (!number) return;
  isFollowing = false;
  const row = await rowOf(Number(number));
  row?.querySelector("details")?.toggleAttribute("open", true);
  row?.scrollIntoView();
  row?.querySelector("summary")?.focus({ preventScroll: true });
}

reader.addEventListener("scroll", () => {
  const moved = reader.scrollTop - lastTop;
  // Rows that come or go move the place too, and only the reader moves it up and away from the end.
  if (moved < 0 && reader.scrollHeight - reader.scrollTop - reader.clientHeight > 1) isFollowing = false;
  else if (moved > 0 && isAtEnd()) isFollowing = true;
  settle();
}, { passive: true });

reader.addEventListener("keydown", (event) => {
  const place = { Home: "start", End: "end" }[event.key];
  if (place && !event.target.matches("input, textarea, pre, .prose")) event.preventDefault(), goTo(place);
});

run.addEventListener("click", ({ target }) => {
  const place = target.closest("[data-scroll]")?.dataset.scroll;
  if (place) goTo(place);
  // Whoever unfolds a step wants to read it.
  else if (target.closest(".step > details:not([open]) > summary")) isFollowing = false;
});

// What was sent shows at the end.
run.addEventListener("submit", () => ((isFollowing = true), settle()));

document.addEventListener("refreshed", () => {
  if (run.dataset.source !== source) return location.reload();
  catchUp();
  settle();
  showChanges();
});

addEventListener("hashchange", goToLinkedStep);
const sizes = new ResizeObserver(settle);
for (const element of [story, reader]) sizes.observe(element);
extras.set("n.steps", 0);
catchUp();
settle();
if (document.activeElement === document.body) reader.focus({ preventScroll: true, focusVisible: false });
goToLinkedStep();
showChanges();
