// While the board's history is being read, the page fetches itself again and again.

import { refresh } from "./live.js";

const BETWEEN_SLICES_MS = 200;
let next;

function readOn() {
  clearTimeout(next);
  if (document.getElementById("reading")) next = setTimeout(refresh, BETWEEN_SLICES_MS);
}

document.addEventListener("refreshed", readOn);
readOn();
