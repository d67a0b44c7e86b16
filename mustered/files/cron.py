"""Checking a five-field cron expression, and saying it in words."""

import re
from collections.abc import Sequence
from typing import Any

from mustered.model.errors import Invalid
from mustered.model.schedules import MONTHS, WEEKDAYS, listed, ordinal
from mustered.model.words import counted

_FIELDS = ("minute", "hour", "day of the month", "month", "weekday")
_HINT = "cron has five fields: minute (0-59), hour (0-23), day of the month (1-31 or L), month (1-12), weekday (0-7)"
_NAMES = "|".join(name[:3].lower() for name in (*WEEKDAYS, *MONTHS))
# croniter also knows random and hashed times, which would give a schedule other slots after a restart.
_FIELD = re.compile(rf"(?:[0-9*,/#l-]|{_NAMES})+")
_SELF_RANGE = re.compile(r"\b(\w+)-\1\b(?:/[0-9]+)?")
_ALL = ["*"]
_MOST_TIMES_LISTED = 6


def checked(text: str) -> str:
    from croniter import CroniterError, croniter  # type: ignore[import-untyped]

    # To croniter, 9-9 goes once around the clock. To cron it is 9.
    fields = _SELF_RANGE.sub(r"\1", text).split()
    if len(fields) != len(_FIELDS):
        raise Invalid(f"“{text}” has {counted(len(fields), 'field')}, and cron has five", hint=_HINT)
    for at, field in enumerate(fields):
        alone = " ".join(field if n == at else "*" for n in range(len(fields)))
        if not (_FIELD.fullmatch(field) and croniter.is_valid(alone)):
            raise Invalid(f"“{field}” is not a cron {_FIELDS[at]}", hint=_HINT)
    if fields[2] != "*" and re.search(r"#|l[0-9]", fields[4]):
        raise Invalid(f"“{text}” has both a day of the month and a counted weekday", hint="make one of them *")
    # To cron both must then match, and to croniter either.
    if "*" not in (days := fields[2::2]) and any(field.startswith("*") for field in days):
        hint = "make one of them *, or write 1#2 for a month's second Monday"
        raise Invalid(f"“{text}” steps through one kind of day and names the other, which crons read differently", hint)
    cron = " ".join(fields)
    try:
        croniter(cron, 0).get_next()
    except CroniterError:
        raise Invalid(f"“{text}” names a day that never comes", hint="write L for a month's last day") from None
    return cron


def in_words(cron: str) -> str:
    from croniter import croniter

    fields: list[Any]
    fields, nth = croniter.expand(cron)
    minutes, hours, days, months, weekdays = fields
    times, on = _times(minutes, hours), _days(days, weekdays, nth)
    during = "" if months == _ALL else " in " + listed([MONTHS[month - 1] for month in months])
    if times.startswith("at "):
        return f"{on or 'every day'}{during} {times}"
    return times + (f", {on}" if on else "") + during


def _times(minutes: Sequence[Any], hours: Sequence[Any]) -> str:
    minutes = range(60) if minutes == _ALL else minutes
    if hours != _ALL and len(minutes) * len(hours) <= _MOST_TIMES_LISTED:
        return "at " + listed([f"{hour:02}:{minute:02}" for hour in hours for minute in minutes])
    step = 60 // len(minutes)
    if list(minutes) == list(range(0, 60, step)) and 60 % step == 0:
        often = {1: "every minute", 60: "every hour"}.get(step, f"every {step} minutes")
    else:
        often = "every hour at " + listed([f":{minute:02}" for minute in minutes])
    if hours == _ALL:
        return often
    span = f"from {hours[0]:02}:{minutes[0]:02} to {hours[-1]:02}:{minutes[-1]:02}"
    gap = hours[1] - hours[0] if len(hours) > 1 else 1
    if hours == list(range(hours[0], hours[-1] + 1, gap)) and 1 in (gap, len(minutes)):
        return f"{often} {span}" if gap == 1 else f"every {gap} hours {span}"
    return f"{often} in the hours {listed([f'{hour:02}' for hour in hours])}"


def _days(days: Sequence[Any], weekdays: Sequence[Any], nth: dict[int, Any]) -> str:
    """Empty for every day."""
    parts = []
    if days != _ALL:
        dates = listed(["last day" if day == "l" else ordinal(day) for day in days])
        parts.append(f"on the {dates} of {'months that have one' if days in ([29], [30], [31]) else 'the month'}")
    if nth:
        weeks = [
            f"{'last' if week == 'l' else ordinal(week)} {WEEKDAYS[day - 1]}"
            for day in sorted(nth)
            for week in sorted(nth[day], key=str)
        ]
        parts.append(f"on the {listed(weeks)} of the month")
    elif weekdays == [1, 2, 3, 4, 5]:
        parts.append("every weekday")
    elif weekdays != _ALL:
        parts.append("every " + listed([WEEKDAYS[day] for day in sorted((day - 1) % 7 for day in weekdays)]))
    return " and ".join(parts)
