// An answer on Home is for what its card shows. So a reader is told when that changes under them.

const shown = new Map();

function markChanges() {
  const cards = [...document.querySelectorAll("[data-shows]")];
  for (const id of shown.keys()) if (!document.getElementById(id)) shown.delete(id);
  for (const { id, dataset } of cards) if (!shown.has(id)) shown.set(id, dataset.shows);
  for (const card of cards) card.querySelector(".changed").hidden = shown.get(card.id) === card.dataset.shows;
}

document.addEventListener("refreshed", markChanges);
// Whoever answers has read it again.
document.addEventListener("submit", ({ target }) => shown.delete(target.closest("[data-shows]")?.id));
markChanges();
