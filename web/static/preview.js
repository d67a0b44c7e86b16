// A preview's page starts the app if one of our own pages asked for that, and gives way to it once it runs.

import { refresh } from "./live.js";

const LOG_MS = 1000;

const find = (selector) => document.querySelector(`#preview-page${selector}`);
// Anyone can write a link, but no other site's starts anything.
const startsAtOnce = location.hash === "#start" && document.referrer.startsWith(`${location.origin}/`);
// With a `path`, the browser was on its way to the app.
let isWanted = startsAtOnce || new URLSearchParams(location.search).has("path");
history.replaceState(history.state, "", location.pathname + location.search);

function openWhenReady() {
  const entrance = isWanted && find(" #enter[data-current]");
  if (!entrance) return;
  isWanted = false;
  location.replace(entrance.href);
}

document.addEventListener("refreshed", openWhenReady);
document.addEventListener("click", ({ target }) => (isWanted ||= target.matches(".start")));
// The log is not among the changes that the server tells of, and a hidden tab hears of none.
setInterval(() => find("[data-active]") && (isWanted || !document.hidden) && refresh(), LOG_MS);
find(" #preview-log")?.scrollTo(0, find(" #preview-log").scrollHeight);

openWhenReady();
if (startsAtOnce) find(" .start")?.click();
