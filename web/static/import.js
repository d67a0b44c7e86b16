// The import page: choose a source, preview what would come over, import it.

import { base, call } from "./api.js";
import { element } from "./elements.js";
import { counted } from "./words.js";

const byId = (id) => document.getElementById(id);
const form = byId("source");

/** The column that the reader chose for a status. */
const chosen = new Map();
let commit = null;

function showKind() {
  const { form: shape, wants, bringsBoards } = form.elements.kind.selectedOptions[0].dataset;
  byId("wants").textContent = wants;
  form.elements.board.disabled = form.elements.board.parentElement.hidden = bringsBoards !== undefined;
  byId("by-file").hidden = byId("by-file").disabled = shape === "address";
  byId("by-address").hidden = byId("by-address").disabled = shape !== "address";
}

/** The file goes as it is, since an export may be larger than a browser can hold as text. */
function run(dry_run) {
  const { file, people, ...rest } = Object.fromEntries([...new FormData(form)].filter(([, value]) => value));
  const { streams } = form.elements.kind.selectedOptions[0].dataset;
  if (streams === undefined && file?.size > Number(form.dataset.limit)) throw new Error(form.dataset.tooLarge);
  const columns = [...chosen].map(([status, column]) => `${status}=${column}`);
  const values = { ...rest, columns, people: people ? [people] : [], dry_run, ...(file && { source: file.name }) };
  return call("POST /api/imports", values, { file }).then(show);
}

function columnChoice([status, column], isOpen) {
  const names = JSON.parse(form.elements.board.selectedOptions[0].dataset.columns);
  const select = element("select", { disabled: !isOpen }, ...names.map((name) => new Option(name, name, false, name === column)));
  select.onchange = () => chosen.set(status, select.value);
  return element("label", { className: "field" }, `“${status}” goes to`, select);
}

function list(id, heading, notes) {
  byId(id).hidden = !notes.length;
  byId(id).querySelector("summary").textContent = heading;
  const row = ({ record, reason }) => element("li", { className: "row" }, element("span", { className: "title" }, record), element("span", { className: "faint" }, reason));
  byId(id).querySelector("ul").replaceChildren(...notes.map(row));
}

function show(tally) {
  commit = tally.commit;
  byId("verdict").textContent = tally.dry_run ? "Nothing is saved yet." : "Imported.";
  byId("counts").textContent = `${counted(tally.created, "new item")}, ${tally.updated} updated, ${tally.unchanged} unchanged; ${counted(tally.comments, "comment")}, ${counted(tally.links, "link")}.`;
  byId("joined").hidden = !tally.members.length;
  byId("joined").textContent = `New members, who cannot sign in until invited: ${tally.members.join(", ")}`;
  byId("statuses").replaceChildren(...Object.entries(tally.columns).map((pair) => columnChoice(pair, tally.dry_run)));
  list("skipped", `${counted(tally.skipped.length, "record")} not imported`, tally.skipped);
  list("notes", counted(tally.notes.length, "note"), tally.notes);
  byId("go").hidden = !tally.dry_run;
  byId("undo").hidden = !commit;
  byId("look").hidden = tally.dry_run;
  byId("look").href = `${base}/boards/${tally.board.split(",")[0]}`;
  byId("outcome").hidden = false;
  byId("outcome").scrollIntoView({ block: "nearest" });
}

async function busy(button, words, work) {
  const [section, label] = [byId("import"), button.textContent];
  if (section.ariaBusy) return;
  [section.ariaBusy, button.textContent] = ["true", words];
  byId("refusal").hidden = true;
  try {
    await work();
  } catch (error) {
    byId("refusal").textContent = error.reason ? `${error.reason}.` : error.message;
    byId("refusal").hidden = false;
    if (error.code === "ambiguous") form.querySelector("details").open = true;
  }
  [section.ariaBusy, button.textContent] = [null, label];
}

async function undo() {
  await call("POST /api/undo", { commit });
  byId("verdict").textContent = "The import is undone.";
  for (const id of ["joined", "undo", "look", "skipped", "notes"]) byId(id).hidden = true;
  for (const id of ["counts", "statuses"]) byId(id).replaceChildren();
}

if (form) {
  showKind();
  // A preview holds only for the choices that it was made with.
  form.oninput = ({ target }) => {
    byId("outcome").hidden = true;
    if (["kind", "board", "file"].includes(target.name)) chosen.clear();
    showKind();
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    busy(form.querySelector(".buttons button"), "Reading…", () => run(true));
  };
  byId("go").onclick = () => busy(byId("go"), "Importing…", () => run(false));
  byId("undo").onclick = () => busy(byId("undo"), "Undoing…", undo);
}
