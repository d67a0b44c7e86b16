// Which panes show, and whether the diff is unified or split. The browser remembers both.

import { base } from "./api.js";
import { refresh } from "./live.js";
import { lasting } from "./storage.js";

const YEAR_SECONDS = 365 * 24 * 3600;
/** As in pull.css. */
const oneAtATime = matchMedia("(width < 1000px)");
const state = document.body.dataset;

/** Each layout has its own panes, since a split diff needs more room. */
const layout = () => document.querySelector("#layouts [aria-pressed=true]").value;
const key = () => `${base} panes hidden beside a ${layout()} diff`;
const hiddenAtFirst = () => (layout() === "split" && innerWidth < 1700 ? "about" : innerWidth < 1200 ? "tree" : "");
/** By pane, where they share one scroll bar. */
const scrolls = {};

const hiddenPanes = () => state.without.split(" ").filter(Boolean);
const isShown = (name) => (oneAtATime.matches ? state.pane === name : !hiddenPanes().includes(name));

function markButtons() {
  for (const button of document.querySelectorAll("[data-shows]")) button.ariaPressed = String(isShown(button.dataset.shows));
}

/** `name` is "tree", "changes" or "about". */
export function showPane(name) {
  if (!isShown(name)) togglePane(name);
}

export function togglePane(name) {
  if (oneAtATime.matches) {
    const page = document.getElementById("pull");
    const head = Math.min(page.scrollTop, document.getElementById("desk").offsetTop - document.getElementById("panes").offsetHeight);
    scrolls[state.pane] = page.scrollTop > head ? page.scrollTop : 0;
    state.pane = isShown(name) ? "changes" : name;
    page.scrollTop = Math.max(scrolls[state.pane] ?? 0, head);
  } else {
    state.without = (isShown(name) ? [...hiddenPanes(), name] : hiddenPanes().filter((each) => each !== name)).join(" ");
    lasting.set(key(), state.without);
  }
  markButtons();
}

let arrangedFor;

function arrange() {
  if (arrangedFor !== layout()) state.without = lasting.get(key()) ?? hiddenAtFirst();
  arrangedFor = layout();
  markButtons();
}

/** A cookie, since the server draws the first files. */
function chooseLayout(chosen) {
  document.cookie = `diff-layout=${chosen}; path=${base || "/"}; max-age=${YEAR_SECONDS}; samesite=lax`;
  refresh();
}

export function handlePanes() {
  state.pane = "changes";
  arrange();
  oneAtATime.addEventListener("change", markButtons);
  document.addEventListener("refreshed", arrange);
  document.addEventListener("click", ({ target }) => {
    const [pane, choice] = [target.closest("[data-shows]"), target.closest("#layouts button")];
    if (pane) (pane.closest("#panes") ? showPane : togglePane)(pane.dataset.shows);
    if (choice) chooseLayout(choice.value);
  });
}
