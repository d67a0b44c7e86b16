// Times in the reader's own words. Every day is the workspace's, as it is in charts, schedules and the board's past.

const relative = new Intl.RelativeTimeFormat("en", { numeric: "auto" });

/** A day such as 2027-01-08 is taken as midnight in UTC, and so is also written in UTC. */
const written = (day, parts) => new Date(day).toLocaleDateString(undefined, { ...parts, timeZone: "UTC" });

/** The workspace's day, some days from now. */
export function dayIn(days) {
  const seconds = Number(document.getElementById("page").dataset.utcOffset) + days * 86_400;
  return new Date(Date.now() + seconds * 1000).toISOString().slice(0, 10);
}

function ago({ dateTime, dataset: { day } }) {
  if (Number.isNaN(Date.parse(day))) return day;
  const minutes = dateTime === day ? -Infinity : Math.round((new Date(dateTime) - Date.now()) / 60_000);
  if (minutes > -1) return "just now";
  if (minutes > -60) return relative.format(minutes, "minute");
  if (minutes > -24 * 60) return relative.format(Math.round(minutes / 60), "hour");
  return written(day, { dateStyle: "medium" });
}

function countdown(moment) {
  const seconds = Math.ceil((moment - Date.now()) / 1000);
  return seconds > 0 ? `starts in ${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}` : "queued";
}

function elapsed(since) {
  const seconds = Math.max(Math.floor((Date.now() - since) / 1000), 0);
  const [hours, minutes, rest] = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60, seconds % 60];
  return (hours ? [hours, minutes, rest] : [minutes, rest]).map((part, n) => String(part).padStart(n ? 2 : 1, "0")).join(":");
}

const daysUntil = (day) => (new Date(day) - new Date(dayIn(0))) / 86_400_000;

function due(day) {
  if (Math.abs(daysUntil(day)) <= 1) return `due ${relative.format(daysUntil(day), "day")}`;
  const year = day.slice(0, 4) === dayIn(0).slice(0, 4) ? undefined : "numeric";
  return `due ${written(day, { year, month: "short", day: "numeric" })}`;
}

export function showTimes(within = document) {
  const show = (element, text) => element.textContent === text || (element.textContent = text);
  for (const element of within.querySelectorAll("time")) show(element, ago(element));
  for (const element of within.querySelectorAll("[data-countdown]")) {
    show(element, countdown(new Date(element.dataset.countdown)));
  }
  for (const element of within.querySelectorAll("[data-elapsed]")) show(element, elapsed(new Date(element.dataset.elapsed)));
  for (const element of within.querySelectorAll("[data-due]")) {
    const day = element.dataset.due;
    show(element, due(day));
    element.classList.toggle("urgent", daysUntil(day) < 0);
    element.classList.toggle("warn", daysUntil(day) === 0);
  }
}

export function handleTimes() {
  showTimes();
  setInterval(() => showTimes(), 1000);
  document.addEventListener("refreshed", () => showTimes());
}
