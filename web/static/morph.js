// Updates a page in place, so that scroll positions, focus and drafts survive.

/** Whether someone has typed into this form. Its fields then stay as they are, with the version they started from. */
function hasDraft(element) {
  return (
    element.matches("form[data-draft]") &&
    [...element.elements].some((field) => "defaultValue" in field && field.value !== field.defaultValue)
  );
}

export function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (hasDraft(old)) return;
  for (const { name } of [...old.attributes]) {
    if (!fresh.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const chosen = fresh.value;
  morphChildren(old, fresh);
  if (old instanceof HTMLSelectElement) old.value = chosen;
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
