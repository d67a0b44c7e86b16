// Short messages at the foot of the page. One does not displace another, so an error is not hidden by the next success.

import { settle } from "./clicks.js";
import { element } from "./elements.js";

const MOST = 3;
const box = document.getElementById("toast");

function dismiss(row) {
  if (row.matches(":hover, :focus-within")) return setTimeout(dismiss, 1000, row);
  row.remove();
  if (!box.children.length) box.hidePopover();
}

/** `href` makes the text a link. `offer` is a button's `{ label, run }`. */
export function toast(text, { href, offer, isError } = {}) {
  const row = element("p", { className: isError ? "failed" : "" }, element(href ? "a" : "span", href ? { href } : {}, text));
  if (offer) {
    const button = element("button", { type: "button", textContent: offer.label });
    button.dataset.writes = "";
    button.onclick = () => (button.remove(), offer.run());
    row.append(button);
  }
  for (const earlier of [...box.children]) if (earlier.textContent === row.textContent && !offer) earlier.remove();
  box.append(row);
  if (box.children.length > MOST) (box.querySelector("p:not(.failed, :last-child)") ?? box.firstElementChild).remove();
  for (const button of box.querySelectorAll("button")) settle(button);
  // Shown anew, so that it lies above an open dialog.
  box.hidePopover();
  box.showPopover();
  setTimeout(dismiss, (href || offer || isError ? 7000 : 3000) + text.length * 50, row);
}

export const complain = (text) => toast(text, { isError: true });
