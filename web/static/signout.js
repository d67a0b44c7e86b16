// Signing out leaves no draft or file behind for the browser's next user.

import { base, call } from "./api.js";
import { confirmed } from "./dialogs.js";
import { storedDrafts } from "./drafts.js";
import { whileBusy } from "./forms.js";
import { navigate } from "./live.js";
import { lasting } from "./storage.js";
import { forgetFiles } from "./uploads.js";
import { counted } from "./words.js";

async function signOut({ dataset }) {
  const count = new Set(storedDrafts().map((key) => key.replace(/ clash$/, ""))).size;
  const loss = count ? `Signing out discards ${counted(count, "draft")} that you have not sent.` : "";
  const question = [dataset.confirm, loss].filter(Boolean).join(" ");
  if (question && !(await confirmed(question, "Sign out"))) return false;
  // Where the reply is lost, the next try finds the session ended.
  await call("POST /api/signout").catch((error) => error.code === "unauthenticated" || Promise.reject(error));
  for (const key of storedDrafts()) lasting.remove(key);
  await forgetFiles();
  navigate(`${base}/`);
  return true;
}

export function handleSignOut() {
  document.addEventListener("click", ({ target }) => target.id === "sign-out" && whileBusy(target, () => signOut(target)));
}
