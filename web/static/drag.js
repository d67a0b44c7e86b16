// Moving cards between and within columns: by mouse, by a long press and by keyboard.

import { outcomeOf } from "./api.js";
import { pause } from "./live.js";
import { save } from "./saves.js";
import { toast } from "./toasts.js";

const LONG_PRESS_MS = 300;
const EDGE_PX = 48;

let drag = null;

const cardsOf = (column) => [...column.querySelectorAll(".card")];

/** Where the server has each card that is on its way elsewhere, and its latest move. */
const moving = new Map();

/** By ids, since the cards may be drawn anew. */
const placeOf = (card) => ({ column: card.closest(".column").id, before: card.nextElementSibling?.id });

function put(id, { column, before }) {
  const [card, cards, next] = [id, column, before].map((each) => document.getElementById(each));
  const list = cards?.querySelector(".cards");
  const following = next?.parentElement === list ? next : null;
  if (card && list && (card.parentElement !== list || card.nextElementSibling !== following)) list.insertBefore(card, following);
}

/** Puts the card there at once, and tells the server. */
function move(card, column, below) {
  const [others, isByTime] = [cardsOf(column).filter((other) => other !== card), column.matches("[data-by-time]")];
  if (isByTime && card.closest(".column") === column) return toast("This column has what was closed last on top, so it cannot be reordered");
  if (isByTime) [below] = others;
  if (card.closest(".column") === column && cardsOf(column)[cardsOf(column).indexOf(card) + 1] === below) return;
  const state = moving.get(card.id) ?? { stored: placeOf(card) };
  const above = below ? null : others.at(-1);
  if (above) above.after(card);
  else column.querySelector(".cards").insertBefore(card, below ?? null);
  const values = { status: column.dataset.status, ...(isByTime ? {} : { before: below?.dataset.item, after: above?.dataset.item }) };
  const place = (state.latest = placeOf(card));
  moving.set(card.id, state);
  save({
    send: () => outcomeOf(`POST /api/items/${card.dataset.item}/move`, values).then((outcome) => ((state.stored = place), outcome)),
    keep: () => put(card.id, place),
    putBack: () => state.latest === place && put(card.id, state.stored),
    sent: () => state.latest === place && moving.delete(card.id),
    what: `the move of ${card.querySelector(".ref").textContent}`,
  });
}

export function moveByKey(card, key) {
  const columns = [...document.querySelectorAll(".column[data-status]")];
  const column = card.closest(".column");
  const [cards, at] = [cardsOf(column), cardsOf(column).indexOf(card)];
  const beside = columns[columns.indexOf(column) + ({ ArrowLeft: -1, ArrowRight: 1 }[key] ?? NaN)];
  if (beside) move(card, beside, cardsOf(beside)[0]);
  else if (key === "ArrowUp" && at > 0) move(card, column, cards[at - 1]);
  else if (key === "ArrowDown" && at < cards.length - 1) move(card, column, cards[at + 2]);
  card.querySelector(".title").focus();
}

function placeAt(x, y) {
  const column = document.elementFromPoint(x, y)?.closest(".column[data-status]");
  if (!column) return null;
  if (column.matches("[data-by-time]")) return { column };
  const cards = cardsOf(column).filter((card) => card !== drag.card);
  const below = cards.find((card) => {
    const box = card.getBoundingClientRect();
    return y < box.top + box.height / 2;
  });
  return { column, below, last: cards.at(-1) };
}

function mark(place) {
  for (const element of document.querySelectorAll("[data-drop]")) delete element.dataset.drop;
  if (!place) return;
  place.column.dataset.drop = "inside";
  if (place.below) place.below.dataset.drop = "before";
  else if (place.last) place.last.dataset.drop = "after";
}

function lift() {
  const box = drag.card.getBoundingClientRect();
  drag.ghost = drag.card.cloneNode(true);
  drag.ghost.removeAttribute("id");
  drag.ghost.classList.add("ghost");
  Object.assign(drag.ghost.style, { left: `${box.left}px`, top: `${box.top}px`, width: `${box.width}px` });
  document.body.append(drag.ghost);
  drag.card.classList.add("lifted");
  pause(true);
  follow();
}

function scrollNearEdge(element, position, start, end, axis) {
  const step = position < start + EDGE_PX ? -12 : position > end - EDGE_PX ? 12 : 0;
  element?.scrollBy({ [axis]: step });
}

function follow() {
  if (!drag?.ghost) return;
  const { x, y } = drag;
  drag.ghost.style.translate = `${x - drag.fromX}px ${y - drag.fromY}px`;
  const lanes = document.getElementById("lanes");
  const box = lanes.getBoundingClientRect();
  const place = placeAt(x, y);
  scrollNearEdge(lanes, x, box.left, box.right, "left");
  scrollNearEdge(lanes.matches(".list") ? lanes : place?.column.querySelector(".cards"), y, box.top, box.bottom, "top");
  mark(place);
  requestAnimationFrame(follow);
}

function end(dropped) {
  clearTimeout(drag?.timer);
  if (drag?.ghost) {
    const place = dropped && placeAt(drag.x, drag.y);
    drag.ghost.remove();
    drag.card.classList.remove("lifted");
    mark(null);
    // The click that follows a drag must not open the card.
    const swallow = (event) => event.preventDefault();
    document.addEventListener("click", swallow, true);
    setTimeout(() => document.removeEventListener("click", swallow, true), 50);
    if (place) move(drag.card, place.column, place.below);
    pause(false);
  }
  drag = null;
}

export function handleDragging() {
  document.addEventListener("pointerdown", ({ target, button, pointerType, clientX: x, clientY: y }) => {
    const card = target.closest(".card[data-item]");
    if (!card || button || target.closest("input, button, .chip")) return;
    drag = { card, x, y, fromX: x, fromY: y };
    if (pointerType === "touch") drag.timer = setTimeout(lift, LONG_PRESS_MS);
  });
  document.addEventListener("pointermove", ({ clientX: x, clientY: y }) => {
    if (!drag) return;
    Object.assign(drag, { x, y });
    // A finger that moves before the long press is scrolling.
    if (!drag.ghost && Math.hypot(x - drag.fromX, y - drag.fromY) > 8) (drag.timer ? end : lift)(false);
  });
  document.addEventListener("touchmove", (event) => drag?.ghost && event.preventDefault(), { passive: false });
  document.addEventListener("contextmenu", (event) => drag?.timer && event.preventDefault());
  document.addEventListener("pointerup", () => end(true));
  document.addEventListener("pointercancel", () => end(false));
  document.addEventListener("keydown", ({ key }) => key === "Escape" && end(false));
}
