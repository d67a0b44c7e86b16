// Times in the reader's own words and zone.

const relative = new Intl.RelativeTimeFormat("en", { numeric: "auto" });

function ago(moment) {
  const minutes = Math.round((moment - Date.now()) / 60_000);
  if (minutes > -1) return "just now";
  if (minutes > -60) return relative.format(minutes, "minute");
  if (minutes > -24 * 60) return relative.format(Math.round(minutes / 60), "hour");
  return moment.toLocaleDateString(undefined, { dateStyle: "medium" });
}

function countdown(moment) {
  const seconds = Math.ceil((moment - Date.now()) / 1000);
  return seconds > 0 ? `starts in ${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}` : "queued";
}

function showTimes() {
  const show = (element, text) => element.textContent === text || (element.textContent = text);
  for (const element of document.querySelectorAll("time")) show(element, ago(new Date(element.dateTime)));
  for (const element of document.querySelectorAll("[data-countdown]")) {
    show(element, countdown(new Date(element.dataset.countdown)));
  }
}

export function handleTimes() {
  showTimes();
  setInterval(showTimes, 1000);
  document.addEventListener("refreshed", showTimes);
}
