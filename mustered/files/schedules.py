"""Reading a schedule as people type it."""

import re
from datetime import datetime
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from mustered.files import cron
from mustered.files.document import Document
from mustered.files.errors import at_line, refuse_keys
from mustered.model import dates
from mustered.model.errors import Invalid
from mustered.model.names import optional_word
from mustered.model.schedules import WEEKDAYS, Schedule, day_in_words, ordinal

_EXAMPLES = (
    "write one like: daily at 08:00; weekdays at 9am; every mon, wed at 17:30; monthly on the 31st at 09:00; "
    "once at 2027-03-01 09:00; or five cron fields"
)
_LONGEST = 200
_SHORTHANDS = {
    "every minute": "* * * * *",
    **dict.fromkeys(("hourly", "every hour", "@hourly"), "0 * * * *"),
    **dict.fromkeys(("@daily", "@midnight"), "0 0 * * *"),
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    **dict.fromkeys(("@yearly", "@annually"), "0 0 1 1 *"),
}
_INTERVAL = re.compile(r"every ([0-9]+) ?(?:(min|minute)|hour)s?")
_TIME = re.compile(
    r"(?:\bat |\b)(noon|midnight|[0-9]{1,2}(?:[:.][0-9]{2})? ?[ap]\.?m\b\.?|[0-9]{1,2}[:.][0-9]{2}\b)"
    r"|\bat ([0-9]{1,2})\b"
)
_MONTHLY = re.compile(r"(?:day )?(last|first|[0-9]{1,2})(?:st|nd|rd|th)?(?: day)?")
_FILLERS = frozenset(("every", "each", "on", "at", "the", "of", "and"))
_DAY_SETS = {
    **dict.fromkeys(("daily", "day", "everyday"), "*"),
    **dict.fromkeys(("weekday", "weekdays"), "1-5"),
    **dict.fromkeys(("weekend", "weekends"), "0,6"),
}
_MISTAKEN = {
    **dict.fromkeys(("enabled", "disabled", "active", "pause"), "paused: true"),
    **dict.fromkeys(("tz", "zone", "time_zone"), "timezone: Europe/Lisbon"),
    **dict.fromkeys(("cron", "time", "runs"), "schedule: daily at 08:00"),
}
"""Ignored as the user's own keys, these would let something fire that its author meant to stop or move."""


def read_schedule(doc: Document) -> Schedule | None:
    refuse_keys(doc.lines, {key: f"remove it, or write a line like `{line}`" for key, line in _MISTAKEN.items()})
    with at_line(doc.lines.get("timezone", 1)):
        zone = timezone_name(optional_word(doc.text("timezone")))
    with at_line(doc.lines.get("schedule", 1)):
        return parse(text, zone) if (text := optional_word(doc.text("schedule"))) else None


def parse(text: str, timezone: str | None = None, now: datetime | None = None) -> Schedule:
    """Raises Invalid. With `now`, in the workspace's zone, the text is about to be saved and may say `tomorrow`."""
    text, zone = " ".join(text.split()), timezone_name(timezone)
    if not text or len(text) > _LONGEST:
        raise Invalid(f"the schedule is {f'longer than {_LONGEST} characters' if text else 'empty'}", hint=_EXAMPLES)
    typed = _SHORTHANDS.get(text.lower(), text.lower().removeprefix("cron "))
    if interval := _INTERVAL.fullmatch(typed):
        typed = _every(int(interval[1]), minutes=bool(interval[2]))
    if re.match(r"[0-9*][0-9*,/-]* [0-9*][0-9*,/-]*(?: |$)", typed):
        expression = cron.checked(typed)
        return Schedule(text, cron.in_words(expression), (expression,), timezone=zone)
    return _once(text, zone, now) or _phrase(text, zone)


def timezone_name(text: str | None) -> str | None:
    """The zone's own spelling, so that a file means the same on a disk that ignores case."""
    if not text or not text.strip():
        return None
    if name := _zones().get(text.strip().lower().replace(" ", "_")):
        return name
    raise Invalid(f"“{text[:_LONGEST]}” is not a time zone", hint="use a name like Europe/Lisbon")


@cache
def _zones() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones() - {"localtime"}}


def _every(count: int, *, minutes: bool) -> str:
    unit, whole, size = ("minutes", "an hour", 60) if minutes else ("hours", "a day", 24)
    if not count or size % count:
        steps = ", ".join(str(step) for step in range(1, size + 1) if size % step == 0)
        raise Invalid(f"{count} {unit} do not divide {whole} evenly", hint=f"choose from: {steps}")
    return f"*/{count} * * * *" if minutes else f"0 */{count} * * *"


def _phrase(text: str, zone: str | None) -> Schedule:
    rest = text.lower()
    times = sorted({_time(match[1] or match[2]) for match in _TIME.finditer(rest)})
    rest = re.sub(r" ?[-–] ?| (?:to|through) ", "-", _TIME.sub(" ", rest))
    words = [word for word in re.split(r"[ ,&/]+", rest) if word and word not in _FILLERS]
    day = _day_of_month(words)
    weekdays = "*" if day else _weekdays([word for word in words if word not in ("weekly", "week")])
    if not weekdays:
        raise Invalid(f"“{text}” is not a schedule", hint=_EXAMPLES)
    if not times:
        raise Invalid(f"“{text}” has no time of day", hint=f"add one, as: {text} at 09:00")
    if len({minute for _, minute in times}) > 1:
        raise Invalid(f"the times in “{text}” differ in their minutes", hint="give them the same minutes past the hour")
    at = f"{times[0][1]} {','.join(str(hour) for hour, _ in times)}"
    crons = [f"{at} {'l' if day == 31 else day or '*'} * {weekdays}"]
    said = cron.in_words(crons[0])
    if day in (29, 30):
        crons.append(f"{at} l 2 *")
        said = said.replace("of months that have one", "of the month, or February's last day,")
    return Schedule(text, said, tuple(crons), timezone=zone)


def _time(text: str) -> tuple[int, int]:
    hour, minute, *_ = *map(int, re.findall("[0-9]+", {"noon": "12", "midnight": "0"}.get(text, text))), 0
    half = re.search(r"([ap])\.?m", text)
    if minute > 59 or hour not in (range(1, 13) if half else range(24)):
        raise Invalid(f"“{text}” is not a time of day", hint="write one like 09:00, 17:30 or 5pm")
    return (hour % 12 + 12 * (half[1] == "p") if half else hour), minute


def _once(text: str, zone: str | None, now: datetime | None) -> Schedule | None:
    """Without the word, `monday at 9` is every Monday."""
    written, is_said = re.subn(r"(?i)\bonce\b", "", text)
    clock = now.astimezone(ZoneInfo(zone) if zone else now.tzinfo) if now and is_said else None
    when = dates.find(written.strip(" ,"), clock)
    if when is None:
        return None
    if not 2000 <= when.day.year < 3000:
        raise Invalid(f"“{when.day}” is not in this millennium", hint="correct the year")
    if when.whole_day:
        raise Invalid(f"“{text}” has no time of day", hint=f"add one, as: {text} at 09:00")
    if when.moment.tzinfo and not (clock and when.moment.tzinfo is clock.tzinfo):
        raise Invalid(f"“{text}” names a time zone", hint="leave it out, and give the schedule a timezone")
    day, time = when.day, f"{when.moment:%H:%M}"
    saved = f"once at {day} {time}" if now and str(day) not in text else text
    return Schedule(saved, f"once on {day_in_words(day)} at {time}", once=f"{day}T{time}", timezone=zone)


def _day_of_month(words: list[str]) -> int | None:
    rest = [word for word in words if word not in ("monthly", "month")]
    match = _MONTHLY.fullmatch(" ".join(rest)) if rest != words else None
    if not match:
        return None
    day = {"first": 1, "last": 31}.get(match[1]) or int(match[1])
    if not 1 <= day <= 31:
        raise Invalid(f"no month has a {ordinal(day)}", hint="the 31st means a month's last day")
    return day


def _weekdays(words: list[str]) -> str | None:
    """As cron's weekday field. In “daily on weekdays” and “weekdays 1-5”, the narrower word counts."""
    words = [word for word in words if word != "daily"] or words
    words = words[:1] if words in (["weekdays", "1-5"], ["weekdays", "mon-fri"]) else words
    if len(words) == 1 and words[0] in _DAY_SETS:
        return _DAY_SETS[words[0]]
    days: set[int] = set()
    for word in words:
        ends = [_weekday(end) for end in word.split("-", 1)]
        if ends[0] is None or ends[-1] is None:
            return None
        days.update((ends[0] + n) % 7 for n in range((ends[-1] - ends[0]) % 7 + 1))
    return ",".join(map(str, sorted(days)))


def _weekday(word: str) -> int | None:
    names = enumerate((name.lower() for name in WEEKDAYS), start=1)
    return next((n for n, name in names if len(word) > 2 and name.startswith(word.removesuffix("s"))), None)
