// Updates a page in place, so that scroll positions, focus and drafts survive.

const THE_READERS = ["open", "aria-busy"];

/** Whether someone has typed into this form. Its fields then stay as they are, with the version they started from. */
function hasDraft(element) {
  return (
    element.matches("form[data-draft]") &&
    [...element.elements].some((field) => field.matches("input, textarea") && field.value !== field.defaultValue)
  );
}

export function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (hasDraft(old) || old.hasAttribute("data-keep")) return;
  for (const { name } of [...old.attributes]) {
    if (!fresh.hasAttribute(name) && !THE_READERS.includes(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value && !THE_READERS.includes(name)) old.setAttribute(name, value);
  }
  // A field that saves by itself shows the server's value, unless someone is typing in it. One in a form is theirs.
  const isTyping = old === document.activeElement && !(old instanceof HTMLSelectElement);
  const value = old.matches(":is(select, input, textarea)[data-action]") && !isTyping ? fresh.value : old.value;
  morphChildren(old, fresh);
  if (old.matches("select, :is(input, textarea)[data-action]") && old.value !== value) old.value = value;
  if (old.matches("[data-line]")) old.checked = old.defaultChecked;
}

function morphChildren(old, fresh) {
  const wantedIds = new Set([...fresh.children].map((child) => child.id));
  for (const child of [...old.children]) {
    if (child.id && !wantedIds.has(child.id)) child.remove();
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
  node.remove();
  return next;
}
