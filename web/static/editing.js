// Editing in place, previews, attachments and tickable criteria.

import { call } from "./api.js";
import { toast } from "./dialogs.js";
import { keepTicked } from "./drafts.js";
import { send } from "./forms.js";
import { refresh } from "./live.js";

const LARGEST_FILE = 10 * 2 ** 20;
const BOX = /\[[ xX]\]/;

async function showPreview(editor, on) {
  const [box, preview] = [editor.querySelector("textarea"), editor.querySelector(".preview")];
  // The server has made this from Markdown, with raw HTML as text.
  if (on) preview.innerHTML = (await call("POST /api/preview", { text: box.value || "*Nothing to preview.*" })).html;
  preview.hidden = !on;
  editor.querySelector("[data-preview]").ariaPressed = String(on);
}

export async function base64Of(file) {
  const reader = new FileReader();
  reader.readAsDataURL(file);
  await new Promise((done) => (reader.onloadend = done));
  return reader.result.split(",")[1] ?? "";
}

async function upload(item, file) {
  const values = { name: file.name, content: await base64Of(file) };
  return (await call(`POST /api/items/${item}/attachments`, values)).markdown;
}

/** Files for an item that is not filed yet, by the words that stand for each in its description. */
const held = new Map();

function hold(file) {
  const words = `(file ${held.size + 1}: ${file.name})`;
  held.set(words, file);
  return words;
}

async function attachHeld({ name, description, version }) {
  const files = [...held].filter(([words]) => description.includes(words));
  held.clear();
  for (const [words, file] of files) description = description.split(words).join(await upload(name, file));
  if (files.length) await send(`PATCH /api/items/${name}`, { description, version });
}

async function attach(editor, file) {
  if (file.size > LARGEST_FILE) return toast(`${file.name} is larger than the limit of 10 MiB`);
  const markdown = editor.dataset.attachTo ? await upload(editor.dataset.attachTo, file) : hold(file);
  const box = editor.querySelector("textarea");
  box.setRangeText(`${markdown}\n`, box.selectionStart, box.selectionEnd, "end");
  box.dispatchEvent(new Event("input", { bubbles: true }));
}

function takeFiles(event, files) {
  const editor = event.target.closest?.(".editor");
  if (!editor || !files?.length) return;
  event.preventDefault();
  if (!(editor.dataset.attachTo || editor.closest("#new-item"))) return toast("Only an item can have files attached");
  for (const file of files) attach(editor, file).catch((error) => toast(error.message));
}

let ticking = Promise.resolve();

/** One at a time, each from the text as the one before left it. Lines may have moved by then, so it goes by its words. */
function tick(box) {
  const [description, mark] = [box.closest("[data-source]"), box.checked ? "[x]" : "[ ]"];
  const linesNow = () => description.dataset.source.split("\n");
  const words = linesNow()[box.dataset.line].replace(BOX, "[ ]");
  const places = () => linesNow().flatMap((line, n) => (line.replace(BOX, "[ ]") === words ? [n] : []));
  const nth = places().indexOf(Number(box.dataset.line));
  ticking = ticking.then(() => {
    const [{ route, version }, lines, line] = [description.dataset, linesNow(), places()[nth]];
    if (line === undefined) return toast("Someone changed that line meanwhile");
    lines[line] = lines[line].replace(BOX, mark);
    return send(route, { version, description: lines.join("\n") });
  });
  keepTicked(box, ticking);
}

export function handleEditing() {
  document.addEventListener("click", ({ target }) => {
    if (target.matches("[data-preview]")) {
      showPreview(target.closest(".editor"), target.ariaPressed !== "true").catch((error) => toast(error.message));
    }
    if (target.matches("[data-edit]") && getSelection().isCollapsed) {
      const editable = target.closest(".editable");
      editable.toggleAttribute("open", true);
      editable.querySelector(target.matches("h1, [data-edit=title]") ? "[name=title]" : "textarea").focus();
    }
  });
  document.addEventListener("reset", ({ target: form }) => {
    form.closest(".editable")?.removeAttribute("open");
    form.querySelector(".conflict")?.toggleAttribute("hidden", true);
    for (const editor of form.querySelectorAll(".editor")) showPreview(editor, false);
    setTimeout(refresh);
  });
  document.addEventListener("change", (event) => {
    if (event.target.matches("[data-line]")) tick(event.target);
    if (event.target.matches("[data-attach]")) takeFiles(event, [...event.target.files]);
  });
  document.querySelector("#new-item form").addEventListener("performed", ({ detail: item }) => {
    attachHeld(item).catch((error) => toast(`${item.ref} was filed without its files. ${error.message}`));
  });
  document.addEventListener("paste", (event) => {
    // Spreadsheets and word processors add a picture of the text that was copied.
    const isText = ["text/plain", "text/html"].every((type) => event.clipboardData?.types.includes(type));
    if (!isText) takeFiles(event, event.clipboardData?.files);
  });
  document.addEventListener("drop", (event) => takeFiles(event, event.dataTransfer?.files));
}
