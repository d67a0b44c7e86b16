// Which commit the page shows. It follows the branch until someone begins to read, and then stays until they ask or have sent their review.

import { holdsDraft } from "./drafts.js";
import { extras, refresh } from "./live.js";

const page = document.getElementById("pull");

export const shownCommit = () => page.dataset.commit;

/** The changes since a commit have that commit's lines on their old side, and not the base's. */
export const hasOldSide = () => !page.dataset.since;

export const hold = () => extras.set("held", shownCommit());

const release = () => extras.delete("held");

export function handleCommit() {
  let seen = shownCommit();
  const tell = () => {
    const notice = document.getElementById("arrived");
    if (!notice) return;
    notice.hidden = shownCommit() === seen;
    notice.querySelector("a").search = new URLSearchParams({ since: seen });
  };
  for (const type of ["wheel", "pointerdown", "keydown"]) document.getElementById("desk").addEventListener(type, hold, { passive: true });
  document.addEventListener("focusin", ({ target }) => target.closest("#review, .composer") && hold());
  document.addEventListener("written", ({ detail: { route, reply } }) => {
    if (!route.endsWith("/pull/reviews")) return;
    seen = reply.commit;
    if (![...document.querySelectorAll(".composer")].some(holdsDraft)) release();
  });
  document.addEventListener("click", ({ target }) => target.id === "catch-up" && (release(), refresh()));
  document.addEventListener("refreshed", tell);
}
