// Updates a page in place, so that scroll positions, focus and drafts survive.

import { holdsDraft, isChanged, savedValue, showValue } from "./drafts.js";

const THE_READERS = ["open", "aria-busy", "aria-disabled"];

/** What someone has typed into stays as it is, with the version that it started from. */
function isTheirs(element) {
  if (element.matches("form[data-draft]")) return [...element.elements].some(isChanged);
  return element.matches("[data-keep]") || (element.matches(":is(select, input, textarea)[data-action]") && (element.ariaBusy || isChanged(element)));
}

export function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (isTheirs(old)) return;
  for (const { name } of [...old.attributes]) {
    if (!fresh.hasAttribute(name) && !THE_READERS.includes(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value && !THE_READERS.includes(name)) old.setAttribute(name, value);
  }
  const chosen = old.matches("select") && old.value;
  morphChildren(old, fresh);
  if (!old.matches("select, input, textarea")) return;
  // A field that saves by itself shows what the server has. So does an untouched draft's. Any other is the reader's.
  if (old.matches("[data-action], [data-line], form[data-draft] *")) isChanged(old) && showValue(old, savedValue(old));
  else if (chosen !== false && old.value !== chosen) old.value = [...old.options].some(({ value }) => value === chosen) ? chosen : savedValue(old);
}

function morphChildren(old, fresh) {
  const wantedIds = new Set([...fresh.children].map((child) => child.id));
  for (const child of [...old.children]) {
    if (child.id && !wantedIds.has(child.id) && !holdsDraft(child)) child.remove();
  }
  const byId = new Map([...old.children].map((child) => [child.id, child]));
  let cursor = old.firstChild;
  for (const wanted of [...fresh.childNodes]) {
    const match = wanted.id ? byId.get(wanted.id) : cursor?.nodeName === wanted.nodeName && !cursor.id && cursor;
    if (match) morph(match, wanted);
    // Moving a node drops its focus, so what stands in its way is removed instead.
    while (match && cursor !== match && !cursor.id) cursor = removeAndNext(cursor);
    if (match && match === cursor) cursor = cursor.nextSibling;
    else old.insertBefore(match || wanted, cursor);
  }
  while (cursor) cursor = removeAndNext(cursor);
}

function removeAndNext(node) {
  const next = node.nextSibling;
  if (!holdsDraft(node)) node.remove();
  return next;
}
