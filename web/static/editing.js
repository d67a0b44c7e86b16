// Editing in place, previews and tickable criteria.

import { call, outcomeOf } from "./api.js";
import { refresh } from "./live.js";
import { save } from "./saves.js";
import { complain } from "./toasts.js";
import { uploadsOf } from "./uploads.js";

const BOX = /\[[ xX]\]/;

async function showPreview(editor, on) {
  const [box, preview] = [editor.querySelector("textarea"), editor.querySelector(".preview")];
  if (on) await uploadsOf(box.form);
  // The server has made this from Markdown, with raw HTML as text.
  if (on) preview.innerHTML = (await call("POST /api/preview", { text: box.value || "*Nothing to preview.*" })).html;
  preview.hidden = !on;
  editor.querySelector("[data-preview]").ariaPressed = String(on);
}

/** Lines may have moved by the time that a tick is sent or shown again, so it goes by its line's words. */
function tick(box) {
  const [description, isTicked] = [box.closest("[data-source]"), box.checked];
  const unticked = (text) => text.split("\n").map((line) => line.replace(BOX, "[ ]"));
  const words = unticked(description.dataset.source)[box.dataset.line];
  const places = (text) => unticked(text).flatMap((line, n) => (line === words ? [n] : []));
  const nth = places(description.dataset.source).indexOf(Number(box.dataset.line));
  const show = (checked) => {
    const shown = description.querySelector(`[data-line="${places(description.dataset.source)[nth]}"]`);
    if (shown) shown.checked = checked;
  };
  const send = async () => {
    const { route } = description.dataset;
    const { description: text, version } = await call(route.replace(/^\w+/, "GET"), { comments: 1 });
    const [lines, line] = [text.split("\n"), places(text)[nth]];
    if (line === undefined) throw new Error("Someone changed that line meanwhile");
    lines[line] = lines[line].replace(BOX, isTicked ? "[x]" : "[ ]");
    return outcomeOf(route, { version, description: lines.join("\n") });
  };
  save({ send, keep: () => show(isTicked), putBack: () => show(!isTicked), what: "that tick" });
}

export function handleEditing() {
  document.addEventListener("click", ({ target }) => {
    if (target.matches("[data-preview]")) {
      showPreview(target.closest(".editor"), target.ariaPressed !== "true").catch((error) => complain(error.message));
    }
    if (target.matches("[data-edit]") && getSelection().isCollapsed) {
      const editable = target.closest(".editable");
      editable.toggleAttribute("open", true);
      editable.querySelector(target.matches("h1, [data-edit=title]") ? "[name=title]" : "textarea").focus();
    }
  });
  document.addEventListener("reset", ({ target: form }) => {
    form.closest(".editable")?.removeAttribute("open");
    for (const editor of form.querySelectorAll(".editor")) showPreview(editor, false);
    setTimeout(refresh);
  });
  document.addEventListener("change", ({ target }) => target.matches("[data-line]") && tick(target));
}
