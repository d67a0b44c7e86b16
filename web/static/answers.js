// Every write says what it did, and offers to undo it where it made a commit.

import { base } from "./api.js";
import { navigate, refresh } from "./live.js";
import { perform } from "./requests.js";
import { sayingFor } from "./sayings.js";
import { forTab } from "./storage.js";
import { complain, toast } from "./toasts.js";

const CARRIED = `${base} answer`;

async function undo(actionId) {
  const undone = perform({ action: "POST /api/undo", values: { commit: actionId }, act: "Undo" });
  await undone.then((outcome) => outcome && toast(sayingFor(outcome)), (error) => complain(error.message));
  await refresh();
}

function show({ text, href, actionId }) {
  toast(text, { href, offer: actionId && { label: "Undo", run: () => undo(actionId) } });
}

/** With `announce`, the reply is a new item. */
function wordsFor(outcome, { announce } = {}) {
  const { reply, actionId, values } = outcome;
  if (values.propose) return { text: reply.proposal ? "Proposed, for an admin to accept" : "Nothing was changed, so nothing is proposed" };
  return { text: sayingFor(outcome), href: announce === "ref" && `${base}/items/${reply.ref}`, actionId };
}

export const answer = (outcome, options) => show(wordsFor(outcome, options));

/** The answer shows on the page that comes next. A link that the server gave leads to the next step, and needs none. */
export function answerAt(url, outcome, options) {
  if (url !== outcome.reply.url) forTab.set(CARRIED, JSON.stringify(wordsFor(outcome, options)));
  navigate(url);
}

export function showCarriedAnswer() {
  const carried = forTab.get(CARRIED);
  forTab.remove(CARRIED);
  if (carried) show(JSON.parse(carried));
}
