// Every write says what it did, and offers to undo it where it made a commit.

import { base, outcomeOf } from "./api.js";
import { navigate, refresh } from "./live.js";
import { complain, toast } from "./toasts.js";

const CARRIED = `${base} answer`;

async function undo(actionId) {
  const undone = outcomeOf("POST /api/undo", { commit: actionId });
  await undone.then(({ reply }) => toast(`Undone: ${reply.title}`), (error) => complain(error.message));
  await refresh();
}

function show({ text, href, actionId }) {
  toast(text, { href, offer: actionId && { label: "Undo", run: () => undo(actionId) } });
}

/** `act` is what the control was called. With `announce`, the reply is a new item. */
function wordsFor({ reply, did, actionId }, { act = "Save", announce } = {}) {
  if (reply.proposal && actionId) return { text: "Proposed, for an admin to accept" };
  if (announce === "ref" && reply.ref) return { text: `Filed ${reply.ref}`, href: `${base}/items/${reply.name ?? reply.ref}`, actionId };
  const plain = did === "" ? "Nothing changed" : act === "Save" ? "Saved" : `${act}: done`;
  return { text: reply.message ?? (did ? `Saved. ${did}` : plain), actionId };
}

export const answer = (outcome, options) => show(wordsFor(outcome, options));

/** The answer shows on the page that comes next. */
export function answerAt(url, outcome, options) {
  sessionStorage.setItem(CARRIED, JSON.stringify(wordsFor(outcome, options)));
  navigate(url);
}

export function showCarriedAnswer() {
  const carried = sessionStorage.getItem(CARRIED);
  sessionStorage.removeItem(CARRIED);
  if (carried) show(JSON.parse(carried));
}
