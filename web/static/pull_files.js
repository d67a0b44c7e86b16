// The files of a change: the tree and its filter, the file that is being read, and viewed marks.

import { fold } from "./diff.js";
import { counted } from "./words.js";

const changes = document.getElementById("changes");
const filter = document.getElementById("filter");
/** A file counts as the one being read while more than this of it is below the top. */
const REMAINING_PX = 24;

const shownFiles = () => [...changes.querySelectorAll(".diff-file:not([hidden])")];
/** Where the changes begin on the screen. On a narrow one they scroll under the row of panes. */
export const edge = () => Math.max(changes.getBoundingClientRect().top, document.getElementById("panes").getBoundingClientRect().bottom);

export function currentFile() {
  const [files, top] = [shownFiles(), edge() + REMAINING_PX];
  return files.find((file) => file.getBoundingClientRect().bottom > top) ?? files.at(-1);
}

export function goToFile(file) {
  if (file?.hidden) clearFilter();
  changes.focus({ preventScroll: true });
  file?.scrollIntoView();
}

export function stepFiles(by) {
  const [files, current] = [shownFiles(), currentFile()];
  const isInside = by < 0 && current?.getBoundingClientRect().top < edge() - REMAINING_PX;
  goToFile(isInside ? current : files[files.indexOf(current) + by]);
}

const boxOf = (file) => file?.querySelector(".viewed input");

/** Goes on to the next file that is not viewed. */
export function toggleViewed() {
  const [files, current] = [shownFiles(), currentFile()];
  boxOf(current)?.click();
  if (boxOf(current)?.checked) goToFile(files.slice(files.indexOf(current)).find((file) => !boxOf(file).checked));
}

let marked;

function markCurrent() {
  const path = changes.checkVisibility() ? currentFile()?.dataset.path : marked?.dataset.path;
  const link = path && document.querySelector(`#tree a[data-path="${CSS.escape(path)}"]`);
  if (link !== marked) (marked?.removeAttribute("aria-current"), link?.scrollIntoView({ block: "nearest" }));
  link?.setAttribute("aria-current", "location");
  marked = link;
}

/** A path has to hold each of the words. */
function applyFilter() {
  const words = filter.value.toLowerCase().split(/\s+/);
  const links = [...document.querySelectorAll("#tree a[data-path]")];
  const isOut = ({ dataset }) => !words.every((word) => dataset.path.toLowerCase().includes(word));
  for (const link of links) link.parentElement.hidden = isOut(link);
  for (const file of changes.querySelectorAll(".diff-file")) file.hidden = isOut(file);
  for (const folder of document.querySelectorAll("#tree details")) folder.parentElement.hidden = !folder.querySelector("li:not([hidden]) > a");
  document.getElementById("filtered").hidden = !filter.value.trim();
  document.querySelector("#filtered output").value = `${links.filter((link) => !isOut(link)).length} of ${counted(links.length, "file")}`;
}

export function clearFilter() {
  filter.value = "";
  applyFilter();
}

export function handleFiles() {
  let frame;
  const markSoon = () => (cancelAnimationFrame(frame), (frame = requestAnimationFrame(markCurrent)));
  for (const scroller of [changes, changes.closest("main")]) scroller.addEventListener("scroll", markSoon, { passive: true });
  changes.addEventListener("change", ({ target }) => target.matches(".viewed input") && fold(target.closest(".diff-file"), target.checked));
  filter.addEventListener("input", () => (applyFilter(), markSoon()));
  filter.addEventListener("keydown", ({ key }) => key === "Enter" && document.querySelector("#tree li:not([hidden]) > a")?.click());
  document.addEventListener("click", ({ target }) => target.matches("#filtered button") && clearFilter());
  document.addEventListener("refreshed", () => (filter.value && applyFilter(), markCurrent()));
  changes.focus({ preventScroll: true });
  markSoon();
}
