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

/** Days until a date, by the reader's calendar. */
const daysUntil = (day) => Math.round((day - new Date().setHours(0, 0, 0, 0)) / 86_400_000);

function due(day) {
  if (Math.abs(daysUntil(day)) <= 1) return `due ${relative.format(daysUntil(day), "day")}`;
  const year = day.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  return `due ${day.toLocaleDateString(undefined, { year, month: "short", day: "numeric" })}`;
}

function showTimes() {
  const show = (element, text) => element.textContent === text || (element.textContent = text);
  for (const element of document.querySelectorAll("time")) show(element, ago(new Date(element.dateTime)));
  for (const element of document.querySelectorAll("[data-countdown]")) {
    show(element, countdown(new Date(element.dataset.countdown)));
  }
  for (const element of document.querySelectorAll("[data-due]")) {
    const day = new Date(`${element.dataset.due}T00:00`);
    show(element, due(day));
    element.classList.toggle("urgent", daysUntil(day) < 0);
    element.classList.toggle("warn", daysUntil(day) === 0);
  }
}

export function handleTimes() {
  showTimes();
  setInterval(showTimes, 1000);
  document.addEventListener("refreshed", showTimes);
}
