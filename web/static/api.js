// Calls to the REST API, as the signed-in member.

const csrf = document.querySelector('meta[name="csrf"]').content;

export class Refusal extends Error {
  constructor({ code, message, hint }) {
    super(hint ? `${message} (${hint})` : message);
    this.code = code;
    this.reason = message;
  }
}

/** `route` is a method and a path, as "POST /api/items". */
export async function call(route, body) {
  const [method, path] = route.split(" ");
  const headers = { "Content-Type": "application/json", "X-CSRF-Token": csrf };
  const response = await fetch(path, { method, headers, body: JSON.stringify(body) }).catch(() => {
    throw new Refusal({ code: "offline", message: "The server cannot be reached, so nothing was saved." });
  });
  const reply = await response.json();
  if (!response.ok) throw new Refusal(reply.error);
  return reply;
}

let hideToast;

export function toast(text) {
  const element = document.getElementById("toast");
  element.textContent = text;
  element.hidden = false;
  clearTimeout(hideToast);
  hideToast = setTimeout(() => (element.hidden = true), 8000);
}
