// The files that a run has changed. Looking into its clone takes a moment, so that is done apart from the page's
// refresh, and only now and then.

import { extras } from "./live.js";
import { morph } from "./morph.js";
import { fetchPart } from "./transcript-parts.js";

const PAUSE_MS = 5000;

const [run, changes] = ["run", "changes"].map((id) => document.getElementById(id));
const mark = () => `${run.dataset.last} ${"live" in run.dataset}`;
let shown = null;
let [isLooking, length] = [false, null];

async function look() {
  const fresh = await fetchPart(`/changes?${extras}`);
  if (fresh) morph(changes.firstElementChild, fresh.firstElementChild);
  else shown = null;
}

export async function showChanges() {
  if (length !== extras.get("n.files")) (length = extras.get("n.files")), look();
  if (isLooking || shown === mark()) return;
  [isLooking, shown] = [true, mark()];
  await look();
  setTimeout(() => ((isLooking = false), showChanges()), PAUSE_MS);
}
