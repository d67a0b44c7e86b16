// Updates a page in place, so that scroll positions, focus and drafts survive.

import { holdsDraft, isChanged, savedValue, showValue } from "./drafts.js";

const THE_READERS = ["open", "aria-busy", "aria-disabled"];

/** What someone has typed into stays as it is, with the version that it started from. */
function isTheirs(element) {
  if (element.matches("form[data-draft]")) return [...element.elements].some(isChanged);
  return element.matches("[data-keep]") || (element.matches(":is(select, input, textarea)[data-action]") && (element.ariaBusy || isChanged(element)));
}

/** What stands in for an element's id, for one update. */
let names = new WeakMap();
const nameOf = (node) => names.get(node) ?? node.id;

const meaningOf = ({ tagName, dataset, attributes }) => [tagName, attributes.name?.value, dataset.action, dataset.body, dataset.prefix, dataset.sends].join(" ");

/** A row has no id to go by when others come or go before it. So the field or form in use names the elements around it. */
function nameRowsInUse(old, fresh) {
  const controls = (page) => [...page.querySelectorAll("[data-action]:not(button)")];
  const isInUse = (control) => control.contains(document.activeElement) || control.ariaBusy || [...(control.elements ?? [control])].some(isChanged);
  for (const control of controls(old).filter(isInUse)) {
    const alike = (page) => controls(page).filter((other) => meaningOf(other) === meaningOf(control));
    let [mine, theirs] = [control, alike(fresh)[alike(old).indexOf(control)]];
    if (!theirs && !mine.id) names.set(mine, Symbol());
    for (; theirs?.tagName === mine.tagName && !nameOf(mine) && !nameOf(theirs); [mine, theirs] = [mine.parentElement, theirs.parentElement]) {
      names.set(mine, Symbol()).set(theirs, names.get(mine));
    }
  }
}

export function morph(old, fresh) {
  names = new WeakMap();
  nameRowsInUse(old, fresh);
  morphNode(old, fresh);
}

function morphNode(old, fresh) {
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
  if (old.matches("template")) return old.content.replaceChildren(fresh.content);
  const chosen = old.matches("select") && old.value;
  morphChildren(old, fresh);
  if (!old.matches("select, input, textarea")) return;
  // A field that saves by itself shows what the server has. So does an untouched draft's. Any other is the reader's.
  if (old.matches("[data-action], [data-line], form[data-draft] *")) isChanged(old) && showValue(old, savedValue(old));
  else if (chosen !== false && old.value !== chosen) old.value = [...old.options].some(({ value }) => value === chosen) ? chosen : savedValue(old);
}

function morphChildren(old, fresh) {
  const wantedIds = new Set([...fresh.children].map(nameOf));
  for (const child of [...old.children]) {
    if (nameOf(child) && !wantedIds.has(nameOf(child)) && !holdsDraft(child)) child.remove();
  }
  const byId = new Map([...old.children].map((child) => [nameOf(child), child]));
  let cursor = old.firstChild;
  for (const wanted of [...fresh.childNodes]) {
    const match = nameOf(wanted) ? byId.get(nameOf(wanted)) : cursor?.nodeName === wanted.nodeName && !nameOf(cursor) && cursor;
    if (match) morphNode(match, wanted);
    // Moving a node drops its focus, so what stands in its way is removed instead.
    while (match && cursor !== match && !nameOf(cursor)) cursor = removeAndNext(cursor);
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
