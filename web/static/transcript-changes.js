// The files that a live run has changed. Looking into its clone takes a moment, so that is done apart from the page's
// refresh, and only now and then.

import { morph } from "./morph.js";
import { fetchPart } from "./transcript-parts.js";

const PAUSE_MS = 5000;

const [run, changes] = ["run", "changes"].map((id) => document.getElementById(id));
const mark = () => `${run.dataset.last} ${"live" in run.dataset}`;
let shown = "live" in run.dataset ? null : mark();
let isLooking = false;

export async function showChanges() {
  if (isLooking || shown === mark()) return;
  [isLooking, shown] = [true, mark()];
  const fresh = await fetchPart("/changes");
  if (fresh) morph(changes.firstElementChild, fresh.firstElementChild);
  else shown = null;
  setTimeout(() => ((isLooking = false), showChanges()), PAUSE_MS);
}
