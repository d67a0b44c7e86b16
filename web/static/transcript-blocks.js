// A transcript comes in blocks of lines, and only those near the reader's place are in the page. The others leave
// their room, and keep what was unfolded in them. So scrolling and refreshing cost the same at any length.

import { showTimes } from "./times.js";
import { fetchPart } from "./transcript-parts.js";

const NEAR_PX = 6000;
const LINE_PX = 17;
const AT_ONCE = 2;
const RETRY_MS = 3000;

const [run, reader, transcript] = ["run", "reader", "transcript"].map((id) => document.getElementById(id));
const size = Number(run.dataset.blockLines);
const lastLine = () => Number(run.dataset.last);
const numberOf = (row) => Number(row.id.slice("step-".length));

/** Each has its `element`, the line that it comes `after`, its `rows` once they are loaded, and whether it `isStale`. */
const blocks = [];
const near = new Set();
const loading = new Set();
const blockOf = (element) => blocks[element.dataset.after / size];
const endOf = (block) => Math.min(block.after + size, lastLine());

async function fill(details) {
  const body = details.querySelector(".step-body");
  const mine = (body.asked = Symbol());
  const parts = await fetchPart(`/steps/${numberOf(details.parentElement)}`);
  if (body.asked !== mine) return;
  body.asked = parts && mine;
  body.replaceChildren(parts ?? "This could not be loaded. Unfold it again to retry.");
  // A command says at its end why it failed.
  const output = details.parentElement.matches(".failed.command") && [...body.querySelectorAll("pre.text")].at(-1);
  if (output) output.scrollTop = output.scrollHeight;
}

/** Its `details` and `summary` stay, with their focus. */
function update(row, fresh) {
  const [details, summary] = ["details", "summary"].map((name) => row.querySelector(name));
  if (row.className === fresh.className && summary.firstElementChild.nextSibling.isEqualNode(fresh.querySelector(".step-title"))) return;
  row.className = fresh.className;
  summary.replaceChildren(...fresh.querySelector("summary").childNodes);
  details.querySelector(".step-body").asked = null;
  if (details.open) fill(details);
}

/** The line from which a block has something to learn, if any. Only a running step's row ever changes. */
function firstWanted(block) {
  if (!block.rows) return block.after + 1;
  const running = block.isStale && block.rows.querySelector(".running");
  const through = Number(block.rows.dataset.through);
  return running ? numberOf(running) : through < endOf(block) ? through + 1 : null;
}

async function load(block) {
  const first = firstWanted(block);
  loading.add(block);
  block.isStale = false;
  const fresh = (await fetchPart(`/rows/${first}`))?.firstElementChild;
  // Fewer lines than the page has heard of would be asked for without end.
  const isInVain = !fresh || (fresh.dataset.through < first && first <= lastLine());
  if (isInVain) {
    block.isStale = true;
    await new Promise((done) => setTimeout(done, RETRY_MS));
  } else if (block.rows) {
    const known = new Map([...block.rows.children].map((row) => [row.id, row]));
    for (const row of [...fresh.children]) {
      if (!known.has(row.id)) block.rows.append(row);
      else if (known.get(row.id).matches(".running")) update(known.get(row.id), row);
    }
    block.rows.dataset.through = fresh.dataset.through;
  } else block.rows = fresh;
  if (block.rows) showTimes(block.rows);
  if (near.has(block)) show(block);
  loading.delete(block);
  loadNearest();
}

/** After each change to the blocks. */
function loadNearest() {
  transcript.dispatchEvent(new Event("rows-changed", { bubbles: true }));
  const distance = ({ element }) => Math.abs(element.getBoundingClientRect().top + element.offsetHeight / 2 - innerHeight / 2);
  const wanted = [...near].filter((block) => !loading.has(block) && firstWanted(block));
  for (const block of wanted.sort((one, other) => distance(one) - distance(other))) if (loading.size < AT_ONCE) load(block);
}

function show({ element, rows }) {
  if (!rows || rows.isConnected) return;
  element.append(rows);
  element.style.height = "";
}

function putAway({ element, rows }, height) {
  if (!rows?.isConnected || rows.contains(document.activeElement) || (!getSelection().isCollapsed && getSelection().containsNode(rows, true))) return;
  element.style.height = `${height}px`;
  rows.remove();
}

const nearness = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting, boundingClientRect } of entries) {
    const block = blockOf(target);
    if (isIntersecting) near.add(block), show(block);
    else near.delete(block), putAway(block, boundingClientRect.height);
  }
  loadNearest();
}, { root: reader, rootMargin: `${NEAR_PX}px 0px` });

/** Makes room for the lines that the page has heard of, and loads what is new near the reader. */
export function catchUp() {
  const drawn = new Map(blocks.length ? [] : [...transcript.children].map((element) => [Number(element.dataset.after), element]));
  for (let after = blocks.length * size; after < lastLine(); after += size) {
    const element = drawn.get(after) ?? Object.assign(document.createElement("div"), { className: "block" });
    const block = { element, after, rows: element.firstElementChild };
    element.dataset.after = after;
    if (!block.rows) element.style.height = `${(endOf(block) - after) * LINE_PX}px`;
    blocks.push(block);
    transcript.append(element);
    nearness.observe(element);
  }
  for (const block of blocks) block.isStale = true;
  loadNearest();
}

/** Resolves to the step's row, which is then in the page, or to null. */
export async function rowOf(number) {
  const block = blocks[Math.floor((number - 1) / size)];
  if (block && !block.rows) {
    const fresh = await fetchPart(`/rows/${block.after + 1}`);
    block.rows ??= fresh?.firstElementChild;
  }
  if (block) show(block);
  return document.getElementById(`step-${number}`);
}

transcript.addEventListener("toggle", ({ target }) => target.open && target.matches(".step > details") && !target.querySelector(".step-body").asked && fill(target), true);
