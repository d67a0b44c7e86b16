// Changes that show before the server has them. They are sent in order, and one that fails is taken off the screen.

import { outcomeOf } from "./api.js";
import { answer } from "./answers.js";
import { navigate, refresh, showAhead } from "./live.js";
import { complain } from "./toasts.js";

let last = Promise.resolve(true);
let waiting = 0;

/** Resolves once every change so far has been answered, to whether the last one was saved. */
export const allSent = () => last;

/**
 * `send` makes the request when its turn has come, and returns the outcome, or null for nothing to say.
 * `keep` shows the change again on a page that is from before it. `putBack` takes it away, and `what` names it.
 * `sent` is called once the page no longer has to show it ahead.
 */
export async function save({ send, keep = () => {}, putBack, what, announce, sent = () => {} }) {
  const release = showAhead(keep);
  waiting += 1;
  const mine = (last = last.then(send).then(
    (outcome) => (outcome && answer(outcome, { announce }), true),
    (error) => {
      release();
      putBack();
      complain(error.code === "offline" ? `${error.reason}, so ${what} may not be saved` : `Could not save ${what}. ${error.message}`);
      return false;
    },
  ));
  const isSaved = await mine;
  if (!(waiting -= 1)) last = Promise.resolve(true);
  await refresh(() => (release(), sent()));
  return isSaved;
}

/** For a change that the page shows only once it is saved. */
export const saveValues = (route, values, what) => save({ send: () => outcomeOf(route, values), putBack() {}, what });

export function handleLeaving() {
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[href]:not([target], [download])");
    if (!(waiting && link?.origin) || event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    allSent().then((isSaved) => isSaved && navigate(link.href));
  });
  addEventListener("beforeunload", (event) => waiting && event.preventDefault());
}
