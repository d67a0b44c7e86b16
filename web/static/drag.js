// Dragging cards between and within columns.

import { send } from "./forms.js";
import { pause } from "./live.js";

let dragged = null;

function dropPlace(event) {
  const column = dragged && event.target.closest?.(".column[data-status]");
  if (!column) return null;
  const cards = [...column.querySelectorAll(".card")].filter((card) => card !== dragged);
  const below = cards.find((card) => {
    const box = card.getBoundingClientRect();
    return event.clientY < box.top + box.height / 2;
  });
  return { column, below, above: below ? null : cards.at(-1) };
}

function mark(place) {
  for (const element of document.querySelectorAll("[data-drop]")) delete element.dataset.drop;
  if (!place) return;
  place.column.dataset.drop = "inside";
  if (place.below) place.below.dataset.drop = "before";
  if (place.above) place.above.dataset.drop = "after";
}

export function handleDragging() {
  document.addEventListener("dragstart", (event) => {
    dragged = event.target.closest?.(".card");
    if (!dragged) return;
    event.dataTransfer.effectAllowed = "move";
    event.dataTransfer.setData("text/plain", dragged.dataset.name);
    pause(true);
  });
  document.addEventListener("dragover", (event) => {
    const place = dropPlace(event);
    mark(place);
    if (place) event.preventDefault();
  });
  document.addEventListener("drop", (event) => {
    const place = dropPlace(event);
    if (!place) return;
    event.preventDefault();
    const { column, below, above } = place;
    if (above) above.after(dragged);
    else column.querySelector(".cards").insertBefore(dragged, below ?? null);
    send(`POST /api/items/${dragged.dataset.name}/move`, {
      status: column.dataset.status,
      before: below?.dataset.name,
      after: above?.dataset.name,
    });
  });
  document.addEventListener("dragend", () => {
    dragged = null;
    mark(null);
    pause(false);
  });
}
