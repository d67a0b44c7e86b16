"""Dates as people type them. Commands, files and imports all read them here."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from enum import IntEnum

from mustered.model.errors import Invalid
from mustered.model.frozen import frozen
from mustered.model.schedules import MONTHS, WEEKDAYS

HINT = (
    "write a day as 2027-01-31, Jan 31, friday or yesterday, a time as 2027-01-31 14:00, or a length as 24h, 7d or 2w"
)
_FILE_HINT = "write a date that stays the same, as 2027-01-31 or 2027-01-31 14:00"
_LONGEST = 120

# These stay text, since compiling them would slow every command.
_PART = r"(?:(\d{1,4})(?:st|nd|rd|th)?|([a-z]{3,9}))"
_DAY = rf"(?:((?:mon|tue|wed|thu|fri|sat|sun)[a-z]*)[., ]+)?{_PART}(?: of |[-/., ]+){_PART}(?:[-/., ]+(\d{{1,4}}))?"
_CLOCK = (
    r"(?:(?P<word>noon|midnight)"
    r"|(?P<hour>\d\d?)(?:[:.](?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)?)? ?(?:(?P<half>[ap])\.?m\.?)?)"
    r" ?(?P<utc>z|utc|gmt)? ?(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?(?: ?\(.*\))?"
)
_WITH_CLOCK = (
    rf"(?P<day>.*?)(?:(?P<at>(?<=\d)t|(?:^|,? )(?:at |on )+)|^|[, ]+){_CLOCK}",
    rf"(?:on |the |(?P<at>at ))*{_CLOCK}(?: on |[, ]+)(?P<day>.+)",
)
_LENGTH = r"(in )?(\d{1,4})[ .]?(min|minute|h|hour|d|day|w|week)s?([ .]ago)?"
_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_NEAR_DAYS = {"yesterday": -1, "today": 0, "tomorrow": 1}


class Toward(IntEnum):
    """Which way `monday`, `Jan 31` and `7d` point."""

    PAST = -1
    FUTURE = 1


class TwoMeanings(Invalid):
    """Such as 01/02/2027."""


@frozen
class When:
    """A whole day, or a moment. It has no zone unless its text or the reader's clock gave one."""

    moment: datetime
    """For a day, its last moment; for `3 days ago`, exactly that long ago."""
    whole_day: date | None = None

    @property
    def day(self) -> date:
        """As it was written, whatever the zone."""
        return self.whole_day or self.moment.date()

    def start(self, zone: tzinfo) -> datetime:
        moment = datetime.combine(self.whole_day, time.min) if self.whole_day else self.moment
        return moment.replace(tzinfo=moment.tzinfo or zone)

    def end(self, zone: tzinfo) -> datetime:
        """For a day, the midnight after it. Raises OverflowError at the end of the calendar."""
        return self.start(zone) + timedelta(days=bool(self.whole_day))


def read(text: str, now: datetime, toward: Toward) -> When:
    """What someone typed just now. `now` is in the zone that they mean. Raises Invalid."""
    if found := find(text, now, toward):
        return found
    raise Invalid(f"“{text}” is not a date", hint=HINT)


def read_stored(text: str) -> When:
    """A file is read again on other days, so `friday` has no place in one. Raises Invalid."""
    if found := find(text):
        return found
    raise Invalid(f"“{text}” is not a date", hint=_FILE_HINT)


def find(
    text: str, now: datetime | None = None, toward: Toward = Toward.FUTURE, *, month_first: bool | None = None
) -> When | None:
    """None for what does not look like a date. Raises Invalid for one that does not exist, or has two meanings."""
    if len(text) > _LONGEST:
        return None
    try:
        return _Reader(text, now, toward, month_first).when(" ".join(text.lower().split()))
    except (ValueError, OverflowError):
        raise Invalid(f"“{text}” is not a date", hint="the calendar has no such day or time") from None


def in_iso(text: str, when: When) -> str:
    """As a file keeps it. ISO 8601 stays as it was typed."""
    with suppress(ValueError):
        datetime.fromisoformat(text)
        return text
    return when.whole_day.isoformat() if when.whole_day else when.moment.isoformat(" ", "minutes")


def end_of(text: str, zone: str) -> datetime | None:
    """The midnight that ends a stored date, or the time itself. One without an offset is in `zone`."""
    from zoneinfo import ZoneInfo

    try:
        return read_stored(text).end(ZoneInfo(zone)).astimezone(UTC)
    except (Invalid, OverflowError):
        return None


@frozen
class _Reader:
    typed: str
    now: datetime | None
    toward: Toward
    month_first: bool | None

    def when(self, text: str) -> When | None:
        if self.now and (length := re.fullmatch(_LENGTH, text)):
            return self._after(self.now, length)
        if day := self._day(text):
            return When(datetime.combine(day, time.max), day)
        for match in filter(None, (re.fullmatch(pattern, text) for pattern in _WITH_CLOCK)):
            # Without these, its digits could be part of a date.
            is_clock = (
                match["word"] or match["half"] or match["at"] or ":" in text or (match["minute"] and match["day"])
            )
            if is_clock and (day := self._day(match["day"] or "today")):
                return When(self._nearest(datetime.combine(day, _clock(match)), match["day"]))
        with suppress(ValueError):  # The rarer forms of ISO 8601.
            moment = datetime.fromisoformat(text.upper())
            is_day = len(text) <= len("2027-W05-1")
            return When(datetime.combine(moment, time.max), moment.date()) if is_day else When(moment)
        return None

    def _after(self, now: datetime, length: re.Match[str]) -> When:
        way = Toward.PAST if length[4] else Toward.FUTURE if length[1] else self.toward
        span = timedelta(**{_UNITS[length[3][0]]: int(length[2])}) * way
        if length[3][0] in "mh":
            return When((now.astimezone(UTC) + span).astimezone(now.tzinfo))
        # The last `7d` are seven days with today, and `7 days ago` is the day before those.
        return When(now + span, (now + span).date() + timedelta(way is Toward.PAST and not length[4]))

    def _nearest(self, moment: datetime, day: str) -> datetime:
        """On a Monday afternoon, the coming `monday 9am` is a week away."""
        step = 1 if not day else 7 if _weekday(day) is not None else 0
        if self.now and step:
            is_later = moment.replace(tzinfo=moment.tzinfo or self.now.tzinfo) > self.now
            return moment + timedelta(step * self.toward * (is_later != (self.toward is Toward.FUTURE)))
        return moment

    def _day(self, text: str) -> date | None:
        text = re.sub(r"^(?:(?:on|at|the) )+", "", text)
        if match := re.fullmatch(_DAY, text):
            day = self._on_calendar(match)
            if day and match[1] and _weekday(match[1][:3]) != day.weekday():
                raise Invalid(f"“{self.typed}” is not a date", hint=f"{day} is a {WEEKDAYS[day.weekday()]}")
            if day:
                return day
        if self.now is None:
            return None
        if length := re.fullmatch(_LENGTH, text):
            return self._after(self.now, length).whole_day
        today, (which, _, name) = self.now.date(), text.rpartition(" ")
        if text in _NEAR_DAYS:
            return today + timedelta(_NEAR_DAYS[text])
        way = {"": self.toward, "last": Toward.PAST, "next": Toward.FUTURE}.get(which)
        if way and (weekday := _weekday(name)) is not None:
            return today + timedelta(way * ((weekday - today.weekday()) * way % 7 or 7 * bool(which)))
        return None

    def _on_calendar(self, match: re.Match[str]) -> date | None:
        _, a, a_name, b, b_name, c = match.groups()
        month = _month(a_name or b_name or "")
        if (a_name or b_name) and (not month or (a_name and b_name)):
            return None
        if not c:
            return self._in_nearest_year(month, int(a or b)) if month and len(a or b) < 3 else None
        if a and len(a) == 4:
            return date(int(a), month or int(b), int(c))
        # Typed by hand, the end of `Jan 31 14` is as likely an hour.
        if len(c) == 3 or (self.now and len(c) < 3 and match[0].endswith(f" {c}")):
            return None
        return date(_year(c), month, int(a or b)) if month else self._by_numbers(a, b, c)

    def _in_nearest_year(self, month: int, day: int) -> date | None:
        if self.now is None:
            return None
        today = self.now.date()
        days = _existing(*((today.year + n * self.toward, month, day) for n in range(9)))
        return _first([each for each in days if (each - today).days * self.toward >= 0])

    def _by_numbers(self, a: str, b: str, c: str) -> date:
        readings = [(_year(c), int(b), int(a)), (_year(c), int(a), int(b))]
        if self.month_first is not None:
            return _first(_existing(*(readings[::-1] if self.month_first else readings)))
        year_first = [(_year(a), int(b), int(c))] if len(a) == len(c) == 2 else []
        if len(days := sorted(set(_existing(*readings, *year_first)))) > 1:
            hint = f"it has more than one meaning, so write it year first: {' or '.join(map(str, days))}"
            raise TwoMeanings(f"“{self.typed}” is not a date", hint=hint)
        return _first(days)


def _existing(*days: tuple[int, int, int]) -> list[date]:
    found = []
    for day in days:
        with suppress(ValueError):
            found.append(date(*day))
    return found


def _first(days: list[date]) -> date:
    if not days:
        raise ValueError
    return days[0]


def _year(digits: str) -> int:
    return int(digits) + (0 if len(digits) > 2 else 2000 if int(digits) < 70 else 1900)


def _month(word: str) -> int | None:
    return next((n for n, name in enumerate(MONTHS, 1) if word[:3] == name[:3].lower()), None)


def _weekday(word: str) -> int | None:
    return next((n for n, name in enumerate(WEEKDAYS) if len(word) > 2 and name.lower().startswith(word)), None)


def _clock(match: re.Match[str]) -> time:
    hour = 12 * (match["word"] == "noon") if match["word"] else int(match["hour"])
    if match["half"] and hour <= 12:
        hour = hour % 12 + 12 * (match["half"] == "p")
    elif match["half"] == "a":
        raise ValueError
    zone: tzinfo | None = UTC if match["utc"] else None
    if match["sign"]:
        offset = timedelta(hours=int(match["hours"]), minutes=int(match["minutes"] or 0))
        zone = timezone(-offset if match["sign"] == "-" else offset)
    return time(hour, int(match["minute"] or 0), int(match["second"] or 0), tzinfo=zone)
