// Files that are pasted, dropped or picked. Each is kept in the browser until the server has it.
//
// Meanwhile a few words stand for it in the text, so it travels with the draft. Its id is its idempotency key.

import { base, call, memberId, newKey } from "./api.js";
import { storedDrafts } from "./drafts.js";
import { element } from "./elements.js";
import { refresh } from "./live.js";
import { lasting, records } from "./storage.js";
import { complain } from "./toasts.js";

const LARGEST_FILE = 10 * 2 ** 20;
const STAND_IN = /\(file (\d{10}): [^\n]*?, not attached yet\)/g;
const UNCLAIMED_MS = 24 * 3600 * 1000;

/** Each is `{ id, key, name, bytes, at }`, with `item` once a new issue is filed. */
const kept = records(`${base} files ${memberId}`, "files");

const uploading = new Map();

async function base64Of(file) {
  const reader = new FileReader();
  reader.readAsDataURL(file);
  await new Promise((done) => (reader.onloadend = done));
  return reader.result.split(",")[1] ?? "";
}

/** Resolves to the Markdown that shows the file. */
async function upload(item, { key, name, bytes }, shownIn) {
  const bar = element("progress", { value: 0, ariaLabel: `Uploading ${name}` });
  const row = element("p", {}, bar, name);
  shownIn.append(row);
  try {
    const values = { name, content: await base64Of(new Blob([bytes])) };
    return (await call(`POST /api/items/${item}/attachments`, values, { key, onProgress: (part) => (bar.value = part) })).markdown;
  } finally {
    row.remove();
  }
}

function replaceIn(box, words, text) {
  const at = box.value.indexOf(words);
  if (at < 0) return;
  box.setRangeText(text, at, at + words.length);
  box.dispatchEvent(new Event("input", { bubbles: true }));
}

async function attach(editor, words, id) {
  const [box, file] = [editor.querySelector("textarea"), await kept.get(id)];
  if (!file) {
    replaceIn(box, words, "");
    throw new Error("A file in this text is not in this browser, and has to be attached again");
  }
  try {
    replaceIn(box, words, await upload(editor.dataset.attachTo, file, editor.querySelector(".uploads")));
    await kept.remove(id);
  } catch (error) {
    const isRefused = !["offline", "busy"].includes(error.code);
    if (isRefused) replaceIn(box, words, "");
    throw new Error(`${file.name} is not attached${isRefused ? "" : " yet, and is tried again when you send this"}. ${error.message}`);
  }
}

/** Resolves once each file that the form's texts name is attached. */
export function uploadsOf(form) {
  const started = [...form.querySelectorAll(".editor[data-attach-to]")].flatMap((editor) => {
    return [...editor.querySelector("textarea").value.matchAll(STAND_IN)].map(([words, id]) => {
      if (!uploading.has(id)) uploading.set(id, attach(editor, words, id).finally(() => uploading.delete(id)));
      return uploading.get(id);
    });
  });
  return Promise.all(started);
}

async function take(editor, picked) {
  if (picked.size > LARGEST_FILE) throw new Error(`${picked.name} is larger than the limit of 10 MiB`);
  const [box, id] = [editor.querySelector("textarea"), String(1e9 + Math.floor(Math.random() * 9e9))];
  const words = `(file ${id}: ${picked.name}, not attached yet)`;
  const storing = picked.arrayBuffer().then((bytes) => kept.put({ id, key: newKey(), name: picked.name, bytes, at: Date.now() }));
  const warn = (isKept) => isKept || complain(`The browser's storage is full or switched off, so ${picked.name} is kept only while the page is open`);
  const done = storing.then(editor.dataset.attachTo ? () => attach(editor, words, id) : warn);
  uploading.set(id, done.finally(() => uploading.delete(id)));
  box.setRangeText(`${words}\n`, box.selectionStart, box.selectionEnd, "end");
  box.dispatchEvent(new Event("input", { bubbles: true }));
  await uploading.get(id);
}

/** A new issue's files follow it, also after a reload, and then take the place of their words in its description. */
async function attachToFiled() {
  for (const file of (await kept.all()).filter(({ item }) => item)) {
    try {
      const markdown = await upload(file.item, file, document.getElementById("uploads"));
      const { description, version } = await call(`GET /api/items/${file.item}`);
      const changed = description.replace(STAND_IN, (words, id) => (id === file.id ? markdown : words));
      await call(`PATCH /api/items/${file.item}`, { description: changed, version });
    } catch (error) {
      complain(`${file.name} is not attached to ${file.ref}. ${error.message}`);
      if (["offline", "busy", "conflict"].includes(error.code)) continue;
    }
    await kept.remove(file.id);
    refresh();
  }
}

let following = Promise.resolve();

/** Resolves once the files are marked as the item's, which is before they are uploaded. */
export async function attachWhenFiled(form, { name, ref, description }) {
  if (!form.closest("#new-item")) return;
  for (const [, id] of description.matchAll(STAND_IN)) {
    await uploading.get(id);
    const file = await kept.get(id);
    if (file) await kept.put({ ...file, item: name, ref });
  }
  following = following.then(attachToFiled);
}

async function dropUnclaimed() {
  const drafts = storedDrafts().map(lasting.get).join();
  const isUnclaimed = ({ id, item, at }) => !item && !drafts.includes(id) && Date.now() - at > UNCLAIMED_MS;
  for (const { id } of (await kept.all()).filter(isUnclaimed)) await kept.remove(id);
}

function takeFiles(event, files) {
  const editor = event.target.closest?.(".editor");
  if (!editor || !files?.length) return;
  event.preventDefault();
  if (!(editor.dataset.attachTo || editor.closest("#new-item"))) return complain("Only an item can have files attached");
  for (const file of files) take(editor, file).catch((error) => complain(error.message));
}

export const forgetFiles = () => kept.clear();

export function handleUploads() {
  document.addEventListener("change", (event) => {
    if (!event.target.matches("[data-attach]")) return;
    takeFiles(event, [...event.target.files]);
    event.target.value = "";
  });
  document.addEventListener("paste", (event) => {
    // Spreadsheets and word processors add a picture of the text that was copied.
    const isText = ["text/plain", "text/html"].every((type) => event.clipboardData?.types.includes(type));
    if (!isText) takeFiles(event, event.clipboardData?.files);
  });
  document.addEventListener("drop", (event) => takeFiles(event, event.dataTransfer?.files));
  for (const form of document.forms) uploadsOf(form).catch((error) => complain(error.message));
  following = attachToFiled().then(dropUnclaimed);
}
