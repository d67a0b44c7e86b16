// Calls to the REST API, as the signed-in member.

export const base = document.querySelector('meta[name="base"]').content;
export const csrf = document.querySelector('meta[name="csrf"]').content;

export class Refusal extends Error {
  constructor({ code, message, hint }) {
    const sentence = message[0].toUpperCase() + message.slice(1);
    super(hint ? `${sentence} (${hint})` : sentence);
    this.code = code;
    this.reason = sentence;
  }
}

/** `route` is a method and a path, as "POST /api/items". */
export async function call(route, values = {}) {
  const [method, path] = route.split(" ");
  const inQuery = method === "GET" || method === "DELETE";
  const response = await fetch(`${base}${path}${inQuery ? `?${new URLSearchParams(values)}` : ""}`, {
    method,
    headers: { "Content-Type": "application/json", "X-CSRF-Token": csrf },
    body: inQuery ? undefined : JSON.stringify(values),
  }).catch(() => null);
  const reply = await response?.json().catch(() => null);
  if (!reply) throw new Refusal({ code: "offline", message: "the server did not answer" });
  if (!response.ok) throw new Refusal(reply.error);
  return reply;
}
