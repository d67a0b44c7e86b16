// Calls to the REST API, as the signed-in member. Each write has an idempotency key, so it can be sent again.

const meta = (name) => document.querySelector(`meta[name="${name}"]`).content;

export const [base, csrf, memberId] = ["base", "csrf", "member"].map(meta);

class Refusal extends Error {
  constructor({ code, message, hint, ...details }) {
    super(hint ? `${message} (${hint})` : message);
    Object.assign(this, { code, details, reason: message });
  }
}

const PAUSES_MS = [300, 1500];
const SAME_TRY_MS = 5 * 60 * 1000;
const KEPT_ALIVE_CHARS = 16_000;
const PATIENCE_MS = 60_000;

/** The latest write, if it got no answer. Whoever then presses the button again means that same write. */
let unanswered = null;

/** `crypto.randomUUID` is missing over plain HTTP. */
export const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** Unlike `fetch`, this can say how much of the body has gone. */
function upload(url, { method, headers, body, onProgress }) {
  const request = new XMLHttpRequest();
  request.open(method, url);
  for (const header of Object.entries(headers)) request.setRequestHeader(...header);
  request.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
  request.send(body);
  return new Promise((done) => {
    request.onloadend = () => done(request.status ? new Response(request.responseText, { status: request.status }) : null);
  });
}

/** A dead connection can stay silent for good, and the saves that follow would wait behind it. */
export function fetchInTime(url, options = {}) {
  const giveUp = new AbortController();
  const timer = setTimeout(() => giveUp.abort(), PATIENCE_MS);
  return fetch(url, { ...options, signal: giveUp.signal }).finally(() => clearTimeout(timer));
}

/** Null where there is none. A proxy's own error page is no answer from Mustered. */
async function answerTo(url, options) {
  // A sync, an import or a first fetch of a repository can take minutes.
  const send = options.onProgress ? upload : url.startsWith(`${base}/api/items`) ? fetchInTime : fetch;
  const response = await send(url, options).catch(() => null);
  const reply = await response?.json().catch(() => null);
  return reply && (response.ok || reply.error) ? { response, reply } : null;
}

async function answerToWrite(url, options) {
  const request = `${options.method} ${url} ${options.body}`;
  const isRepeat = unanswered?.request === request && Date.now() - unanswered.at < SAME_TRY_MS;
  const key = options.key ?? (isRepeat ? unanswered.key : newKey());
  unanswered = null;
  // The server drops a write whose client has left. Browsers keep only small requests alive past their page.
  const keepalive = !options.file && request.length < KEPT_ALIVE_CHARS;
  const keyed = { ...options, keepalive, headers: { ...options.headers, "Idempotency-Key": key } };
  let answer = await answerTo(url, keyed);
  for (const pause of PAUSES_MS) {
    answer ??= await new Promise((resume) => setTimeout(resume, pause)).then(() => answerTo(url, keyed));
  }
  if (!answer) unanswered = { request, key, at: Date.now() };
  return answer;
}

/** What was asked, the reply, and for a commit what it `did` and its `actionId`. `options` may hold a `key`, `onProgress`, and a `file` to send as the body. */
export async function outcomeOf(route, values = {}, options = {}) {
  const [method, path] = route.split(" ");
  const inQuery = method === "GET" || method === "DELETE" || options.file;
  const pairs = Object.entries(values).flatMap(([name, value]) => [value].flat().map((each) => [name, each]));
  const writes = method !== "GET" && path !== "/api/preview" && !values.dry_run;
  const answer = await (writes ? answerToWrite : answerTo)(`${base}${path}${inQuery ? `?${new URLSearchParams(pairs)}` : ""}`, {
    ...options,
    method,
    headers: { "Content-Type": options.file ? "application/octet-stream" : "application/json", "X-CSRF-Token": csrf },
    body: inQuery ? options.file : JSON.stringify(values),
  });
  if (!answer) throw new Refusal({ code: "offline", message: "The server did not answer" });
  const { response, reply } = answer;
  if (!response.ok) throw new Refusal(reply.error);
  if (writes) document.dispatchEvent(new CustomEvent("written", { detail: { route, reply } }));
  const did = response.headers.get("Mustered-Did");
  return { route, values, reply, did: did && decodeURIComponent(did), actionId: response.headers.get("Mustered-Action-Id") };
}

/** `route` is a method and a path, as "POST /api/items". */
export const call = async (...request) => (await outcomeOf(...request)).reply;
