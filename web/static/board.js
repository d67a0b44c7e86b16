// Filters, the day slider and bulk edits.

import { answer } from "./answers.js";
import { base, outcomeOf } from "./api.js";
import { whileBusy } from "./forms.js";
import { extras, setQuery } from "./live.js";
import { allSent } from "./saves.js";
import { lasting } from "./storage.js";
import { counted } from "./words.js";

const DAY_MS = 86_400_000;
const selected = new Set();

function showSelection() {
  for (const box of document.querySelectorAll("[data-select]")) box.checked = selected.has(box.closest(".card").dataset.item);
  const bar = document.getElementById("bulk");
  if (!bar) return;
  bar.hidden = !selected.size;
  bar.querySelector("[data-count]").textContent = `${selected.size} selected`;
}

function bulkEdit(dryRun) {
  const chosen = [...new FormData(document.getElementById("bulk"))].filter(([, value]) => value);
  return outcomeOf("POST /api/bulk-edit", { ...Object.fromEntries(chosen), refs: [...selected], dry_run: dryRun });
}

let forecasts = 0;

async function forecast() {
  const mine = ++forecasts;
  const describe = ({ reply: { runs, held } }) => `Starts ${counted(runs, "run")}${held ? ", once you release them" : ""}`;
  const text = selected.size ? await bulkEdit(true).then(describe, (error) => error.reason) : "";
  if (mine === forecasts) document.querySelector("#bulk output").textContent = text;
}

function afterRefresh() {
  const gone = [...selected].filter((name) => !document.getElementById(`card-${name}`));
  for (const name of gone) selected.delete(name);
  if (gone.length) forecast();
  showSelection();
}

/** A team that wants no agents can put the first steps away. */
function handleSteps() {
  const key = `${base} without steps`;
  const show = () => document.body.classList.toggle("without-steps", lasting.get(key) !== null);
  document.addEventListener("click", ({ target }) => target.id === "hide-steps" && (lasting.set(key, ""), show()));
  show();
}

/** What was just filed shows, even outside the filter or past the end of a long column. */
function handleAdded() {
  let unseen;
  document.addEventListener("written", ({ detail: { route, reply } }) => {
    if (route !== "POST /api/items" || !reply.ref || !document.getElementById("lanes")) return;
    extras.set("added", `${extras.get("added") ?? ""} ${reply.ref}`);
    unseen = `card-${reply.name}`;
  });
  document.addEventListener("refreshed", () => {
    const card = document.getElementById(unseen);
    card?.scrollIntoView({ block: "nearest", inline: "nearest" });
    if (card) unseen = null;
  });
}

/** A phone shows one column: the first with a card, or on an empty board the one where work starts. */
function showFirstWork() {
  const column = document.querySelector(".columns .column:has(.card)") ?? document.querySelector(".columns .column:not(:has(.backlog))");
  if (matchMedia("(width < 800px)").matches) column?.scrollIntoView({ block: "nearest", inline: "start" });
}

export function handleBoard() {
  handleSteps();
  handleAdded();
  showFirstWork();
  document.addEventListener("input", ({ target }) => {
    if (target.dataset.query) setQuery(target.dataset.query, target.value);
    if (target.id === "day") {
      const day = new Date(Date.parse(target.dataset.today) + target.value * DAY_MS);
      setQuery("at", target.value < 0 && day.toISOString().slice(0, 10));
    }
  });
  document.addEventListener("change", ({ target }) => {
    if (target.matches("[data-select]")) {
      selected[target.checked ? "add" : "delete"](target.closest(".card").dataset.item);
      showSelection();
    }
    if (target.matches("[data-select], #bulk *")) forecast();
  });
  const bar = document.getElementById("bulk");
  bar?.addEventListener("reset", () => (selected.clear(), showSelection()));
  bar?.addEventListener("submit", (event) => {
    event.preventDefault();
    whileBusy(bar, async () => {
      await allSent();
      answer(await bulkEdit(false));
      bar.reset();
    });
  });

  const [slider, at] = [document.getElementById("day"), new URL(location.href).searchParams.get("at")];
  if (slider && at) slider.value = (Date.parse(at) - Date.parse(slider.dataset.today)) / DAY_MS;
  document.addEventListener("refreshed", afterRefresh);
  afterRefresh();
}
