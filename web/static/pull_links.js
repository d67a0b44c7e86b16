// Links to a file, to lines and to a thread: #path=app.py, #path=app.py&lines=3-5&side=old and #thread-ID.

import { fileOf, reveal } from "./diff.js";
import { clearFilter, currentFile, goToFile } from "./pull_files.js";
import { showPane } from "./pull_panes.js";
import { goToLines, pickedLines } from "./review_lines.js";
import { revealThread } from "./review_threads.js";
import { toast } from "./toasts.js";

export async function goToThread(id) {
  showPane("changes");
  const thread = await revealThread(id);
  if (!thread) return toast("That thread is not there any more");
  if (thread.closest(".diff-file[hidden]")) clearFilter();
  thread.focus({ preventScroll: true });
  thread.scrollIntoView({ block: "center" });
}

async function follow(fragment) {
  if (fragment.startsWith("thread-")) return goToThread(fragment);
  const { path, lines, side } = Object.fromEntries(new URLSearchParams(fragment));
  if (!path) return;
  if (!fileOf(path)) return toast(`${path} is not among these changes`);
  showPane("changes");
  const [, start, end = start] = lines?.match(/^(\d+)(?:-(\d+))?$/) ?? [];
  if (start) return goToLines({ path, side: side === "old" ? "old" : "new", start_line: Number(start), line: Number(end) });
  goToFile(fileOf(path));
  await reveal(path);
}

function fragmentOf({ path, side, start_line: start, line }) {
  const parts = { path, ...(line && { lines: start < line ? `${start}-${line}` : line }), ...(side === "old" && { side }) };
  return `${new URLSearchParams(parts)}`.replaceAll("%2F", "/");
}

/** To the thread, or else the picked lines, or else the file being read. It also goes in the address bar. */
export async function copyLink(thread) {
  const place = pickedLines() ?? currentFile()?.dataset;
  const fragment = thread?.id ?? (place && fragmentOf(place));
  if (!fragment) return;
  history.replaceState(history.state, "", `#${fragment}`);
  // Without HTTPS there is no clipboard.
  const isCopied = await navigator.clipboard?.writeText(location.href).then(() => true, () => false);
  toast(isCopied ? "Copied the link" : "The link is in the address bar");
}

export function handleLinks() {
  document.addEventListener("click", (event) => {
    if (event.target.closest("[data-copy-link]")) return copyLink(event.target.closest(".thread"));
    const link = event.target.closest("#pull a[href^='#']");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    link.closest("dialog")?.close();
    if (link.hash === "#checks") return showPane("about"), Object.assign(document.getElementById("checks"), { open: true }).scrollIntoView();
    history.replaceState(history.state, "", link.hash);
    follow(link.hash.slice(1));
  }, true);
  addEventListener("hashchange", () => follow(location.hash.slice(1)));
  follow(location.hash.slice(1) || location.search.slice(1));
}
