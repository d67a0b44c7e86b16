// Long lists show more in place, and Back returns to the place in them that was left.

import { newKey } from "./api.js";
import { extras, refresh } from "./live.js";
import { forTab } from "./storage.js";

async function showMore(link) {
  const { more, wanted } = link.dataset;
  extras.set(more, Math.max(wanted, extras.get(more)));
  link.ariaBusy = "true";
  await refresh();
  link.ariaBusy = null;
}

const nearEnd = new IntersectionObserver((entries) => {
  for (const entry of entries) if (entry.isIntersecting) showMore(entry.target);
});

/** A board's columns go on by themselves, unless that would push away a card that was just added at the end. */
function watchColumns() {
  nearEnd.disconnect();
  for (const link of document.querySelectorAll(".cards > :last-child > [data-more]")) nearEnd.observe(link);
}

/** Finds the element again in a page that is loaded anew. */
function selectorOf(element) {
  if (element.id) return `#${CSS.escape(element.id)}`;
  const parent = element.parentElement;
  return parent ? `${selectorOf(parent)} > :nth-child(${[...parent.children].indexOf(element) + 1})` : ":root";
}

/** Each entry of the tab's history has a place of its own. The browser restores only the window's, and knows no `extras`. */
async function keepPlace() {
  if (!history.state?.place) history.replaceState({ place: `place ${newKey()}` }, "");
  const [key, scrolled] = [history.state.place, new Set()];
  const left = JSON.parse(forTab.get(key));
  document.addEventListener("scroll", ({ target }) => scrolled.add(target.scrollingElement ?? target), true);
  addEventListener("pagehide", () => {
    const scrolls = [...scrolled].filter((each) => each.isConnected && !each.matches("[data-own-place]")).map((each) => [selectorOf(each), each.scrollLeft, each.scrollTop]);
    const row = document.activeElement.closest(".card, [data-item]")?.id;
    if (scrolls.length || row || `${extras}`) forTab.set(key, JSON.stringify({ extras: `${extras}`, scrolls, row }));
  });
  if (!left) return;
  // A pull request that is loaded anew shows its latest commit.
  const lengths = [...new URLSearchParams(left.extras)].filter(([name]) => name !== "held");
  for (const pair of lengths) extras.set(...pair);
  if (lengths.length) await refresh();
  for (const [selector, x, y] of left.scrolls) document.querySelector(selector)?.scrollTo(x, y);
  document.getElementById(left.row)?.querySelector(".title").focus({ preventScroll: true });
}

export function handleLists() {
  document.addEventListener("click", (event) => {
    if (!event.target.matches("[data-more]") || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    showMore(event.target);
  }, true);
  document.addEventListener("refreshed", watchColumns);
  watchColumns();
  keepPlace();
}
