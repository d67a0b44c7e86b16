// Each fetch of the page reads a slice of the board's history, until there is none left.

import { refresh } from "./live.js";

const BETWEEN_SLICES_MS = 200;
let next;

function readOn() {
  clearTimeout(next);
  if (document.getElementById("reading")) next = setTimeout(refresh, BETWEEN_SLICES_MS);
}

document.addEventListener("refreshed", readOn);
readOn();
