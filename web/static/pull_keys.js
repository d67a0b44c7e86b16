// The keys of a pull request's page. pull.html lists them for the help.

import { fileOf, fold } from "./diff.js";
import { addKeys } from "./keys.js";
import { hold } from "./pull_commit.js";
import { currentFile, goToFile, stepFiles, toggleViewed } from "./pull_files.js";
import { copyLink, goToThread } from "./pull_links.js";
import { showPane, togglePane } from "./pull_panes.js";
import { commentOnPicked, focusedLine, pick, stepChanges, stepLines, stepSides } from "./review_lines.js";
import { allThreads, placeOf } from "./review_threads.js";

const focusedThread = () => document.activeElement.closest(".thread");
const press = (selector) => () => document.querySelector(selector)?.click();

/** Those that are open, from the one in focus or else from the file being read. */
function stepThreads(by) {
  const threads = allThreads().filter(({ id, dataset }) => dataset.state !== "resolved" || id === focusedThread()?.id);
  const at = threads.findIndex(({ id }) => id === focusedThread()?.id);
  const current = currentFile();
  const isPassed = (thread) => {
    const file = fileOf(placeOf(thread)[0]);
    return file && current?.compareDocumentPosition(file) & Node.DOCUMENT_POSITION_PRECEDING;
  };
  const next = at < 0 ? threads.filter(isPassed).length - (by < 0) : at + by;
  if (threads.length) goToThread(threads.at(next % threads.length).id);
}

function filterFiles() {
  showPane("tree");
  document.getElementById("filter").select();
  document.getElementById("filter").focus();
}

const ANYWHERE = {
  j: () => stepFiles(1),
  k: () => stepFiles(-1),
  "]": () => stepChanges(1),
  "[": () => stepChanges(-1),
  n: () => stepThreads(1),
  p: () => stepThreads(-1),
  v: toggleViewed,
  x: () => currentFile() && fold(currentFile(), !currentFile().hasAttribute("data-folded")),
  f: () => currentFile()?.querySelector("[data-on-file]")?.click(),
  "/": filterFiles,
  t: () => togglePane("tree"),
  i: () => togglePane("about"),
  u: press("#layouts [aria-pressed=false]"),
  d: press("#ranges a:not([aria-current])"),
  o: press("#try a.button"),
  y: () => copyLink(focusedThread()),
  R: press("#open-review"),
  M: press("#merge > *"),
};

const ON_A_LINE = {
  ArrowDown: (event) => stepLines(1, event.shiftKey),
  ArrowUp: (event) => stepLines(-1, event.shiftKey),
  ArrowLeft: () => stepSides("old"),
  ArrowRight: () => stepSides("new"),
  c: () => commentOnPicked(),
  Enter: () => commentOnPicked(),
  Escape: () => (pick(null), goToFile()),
};

const IN_A_THREAD = {
  r: () => Object.assign(focusedThread(), { open: true }).querySelector(".reply textarea")?.focus(),
  e: () => focusedThread().querySelector(".resolve")?.click(),
};

/** Plain Ctrl Enter sends the review without a verdict, as it sends any form. */
function giveVerdict(event) {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey) || event.shiftKey === event.altKey) return;
  event.preventDefault();
  event.stopPropagation();
  if (!event.repeat) press(event.shiftKey ? "#review .approve" : "#review .object")();
}

export function handleReviewKeys() {
  document.getElementById("review").addEventListener("keydown", giveVerdict);
  addKeys((event) => {
    const shortcut = (focusedLine() && ON_A_LINE[event.key]) || (focusedThread() && IN_A_THREAD[event.key]) || ANYWHERE[event.key];
    return shortcut && (() => (hold(), shortcut(event)));
  });
}
