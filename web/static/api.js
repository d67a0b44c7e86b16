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

const PAUSES_MS = [300, 1500];
const KEPT_ALIVE_CHARS = 8000;
const SAME_TRY_MS = 5 * 60 * 1000;
/** The latest write, if it got no answer. Whoever then presses the button again means that same write. */
let unanswered = null;

/** `crypto.randomUUID` is missing over plain HTTP. */
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** A proxy's own error page is no answer from Mustered. */
async function answerTo(url, options) {
  const response = await fetch(url, options).catch(() => null);
  const reply = await response?.json().catch(() => null);
  return reply && (response.ok || reply.error) ? { ok: response.ok, reply } : null;
}

async function answerToWrite(url, options) {
  const request = `${options.method} ${url} ${options.body}`;
  const isRepeat = unanswered?.request === request && Date.now() - unanswered.at < SAME_TRY_MS;
  const key = isRepeat ? unanswered.key : newKey();
  unanswered = null;
  // The server drops a write whose client has left. Browsers keep only small requests alive past their page.
  const keepalive = (options.body?.length ?? 0) < KEPT_ALIVE_CHARS;
  const keyed = { ...options, keepalive, headers: { ...options.headers, "Idempotency-Key": key } };
  let answer = await answerTo(url, keyed);
  for (const pause of PAUSES_MS) {
    answer ??= await new Promise((resume) => setTimeout(resume, pause)).then(() => answerTo(url, keyed));
  }
  if (!answer) unanswered = { request, key, at: Date.now() };
  return answer;
}

/** `route` is a method and a path, as "POST /api/items". A `file` is sent as the body. */
export async function call(route, values = {}, file = null) {
  const [method, path] = route.split(" ");
  const inQuery = method === "GET" || method === "DELETE" || file;
  const pairs = Object.entries(values).flatMap(([name, value]) => [value].flat().map((each) => [name, each]));
  const writes = method !== "GET" && path !== "/api/preview" && !values.dry_run;
  const answer = await (writes ? answerToWrite : answerTo)(`${base}${path}${inQuery ? `?${new URLSearchParams(pairs)}` : ""}`, {
    method,
    headers: { "Content-Type": file ? "application/octet-stream" : "application/json", "X-CSRF-Token": csrf },
    body: inQuery ? file : JSON.stringify(values),
  });
  if (!answer) throw new Refusal({ code: "offline", message: "the server did not answer" });
  if (!answer.ok) throw new Refusal(answer.reply.error);
  return answer.reply;
}
