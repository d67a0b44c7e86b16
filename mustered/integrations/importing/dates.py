"""Dates as trackers and spreadsheets write them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo

from mustered.integrations.importing.kinds import DateOrder
from mustered.model.errors import Ambiguous

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+)?"
    r"(?P<a>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?P<gap>[-/.,\s]+)(?P<b>\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?"
    r"[-/.,\s]+(?P<c>\d{4}|\d{1,2})"
    r"(?:(?:[t,\s]+|\s+at\s+)(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)?\s*(?P<half>[ap]m)?"
    r"\s*(?P<utc>z|utc|gmt)?\s*(?:(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?(?:\s*\(.*\))?)?"
)
# A spreadsheet saves a date that lost its format as a count of days.
_SERIAL, _SERIAL_ZERO = re.compile(r"[3-6]\d{4}(?:[.,]\d+)?"), datetime.fromisoformat("1899-12-30")
_LONGEST = 120
_YEARS = range(1900, 2200)


class Dates:
    def __init__(self, zone: tzinfo, order: DateOrder | None, samples: Iterable[str] = ()) -> None:
        """`zone` is for times that name none. One sample like 25/01/2027 settles the order for all."""
        self._zone = zone
        if order is None:
            pairs = [(int(m["a"]), int(m["b"])) for text in set(samples) if (m := _match(text)) and _is_numeric(m)]
            orders = {DateOrder.DAY_FIRST if a > 12 else DateOrder.MONTH_FIRST for a, b in pairs if max(a, b) > 12}
            order = orders.pop() if len(orders) == 1 else None
        self._order = order

    def read(self, text: str, where: str) -> datetime | None:
        """None for what is no date. Its day is the one that was written."""
        with suppress(ValueError, OverflowError):
            if match := _match(text):
                moment = datetime.combine(self._day(match, text, where), _time(match), _zone(match))
            elif _SERIAL.fullmatch(text):
                moment = _SERIAL_ZERO + timedelta(seconds=round(float(text.replace(",", ".")) * 86400))
            else:
                moment = datetime.fromisoformat(text.strip())
            if moment.year in _YEARS:
                return moment.replace(tzinfo=moment.tzinfo or self._zone)
        return None

    def _day(self, match: re.Match[str], text: str, where: str) -> date:
        a, b, c = match["a"], match["b"], match["c"]
        if a.isdigit() and len(a) > 2:
            year, month, day = a, b, c
        elif a.isalpha() or (b.isdigit() and self._is_month_first(match, text, where)):
            month, day, year = a, b, c
        else:
            day, month, year = a, b, c
        number = int(month) if month.isdigit() else _MONTHS.index(month[:3]) + 1
        century = 0 if len(year) > 2 else 2000 if int(year) < 70 else 1900
        return date(century + int(year), number, int(day))

    def _is_month_first(self, match: re.Match[str], text: str, where: str) -> bool:
        a, b = int(match["a"]), int(match["b"])
        if max(a, b) > 12:
            return b > 12
        # Nobody writes the month first with dots.
        if self._order is None and a != b and "." not in match["gap"]:
            raise Ambiguous(
                f"{where}: “{text}” can be read day first or month first, so say how dates are written",
                hint="use --dates day-first or --dates month-first",
            )
        return self._order is DateOrder.MONTH_FIRST


def _match(text: str) -> re.Match[str] | None:
    return _DATE.fullmatch(text.strip().lower()) if len(text) <= _LONGEST else None


def _is_numeric(match: re.Match[str]) -> bool:
    return match["a"].isdigit() and len(match["a"]) <= 2 and match["b"].isdigit()


def _time(match: re.Match[str]) -> time:
    hour = int(match["hour"] or 0)
    hour = hour % 12 + 12 * (match["half"] == "pm") if match["half"] else hour
    return time(hour, int(match["minute"] or 0), int(match["second"] or 0))


def _zone(match: re.Match[str]) -> tzinfo | None:
    if match["sign"]:
        offset = timedelta(hours=int(match["hours"]), minutes=int(match["minutes"] or 0))
        return timezone(-offset if match["sign"] == "-" else offset)
    return UTC if match["utc"] else None
