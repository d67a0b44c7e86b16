"""What a tracker's or spreadsheet's file says about its own dates."""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta, tzinfo

from mustered.model import dates
from mustered.model.errors import Ambiguous, Invalid
from mustered.transfer.imports.import_inputs import DateOrder

_NUMBERS = re.compile(
    r"\s*(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(\d\d?)([-/., ]+)(\d\d?)[-/., ]+\d", re.IGNORECASE
)
# A spreadsheet saves a date that lost its format as a count of days.
_SERIAL, _SERIAL_ZERO = re.compile(r"[3-6]\d{4}(?:[.,]\d+)?"), datetime.fromisoformat("1899-12-30")
_YEARS = range(1900, 2200)


class Dates:
    def __init__(self, zone: tzinfo, order: DateOrder | None, samples: Iterable[str] = ()) -> None:
        """`zone` is for times that name none. One sample like 25/01/2027 settles the order for all."""
        self._zone = zone
        if order is None:
            orders = set(filter(None, map(_order_shown, set(samples))))
            order = orders.pop() if len(orders) == 1 else None
        self._order = order

    def read(self, text: str, where: str) -> datetime | None:
        """None for what is no date. Its day is the one that was written."""
        if _SERIAL.fullmatch(text):
            moment = _SERIAL_ZERO + timedelta(seconds=round(float(text.replace(",", ".")) * 86400))
            return moment.replace(tzinfo=self._zone)
        try:
            when = dates.find(text, month_first=self._is_month_first(text))
        except dates.TwoMeanings:
            raise Ambiguous(
                f"{where}: “{text}” can be read day first or month first, so say how dates are written",
                hint="use --dates day-first or --dates month-first",
            ) from None
        except Invalid:
            return None
        return when.start(self._zone) if when and when.day.year in _YEARS else None

    def _is_month_first(self, text: str) -> bool | None:
        if order := self._order or _order_shown(text):
            return order is DateOrder.MONTH_FIRST
        # No program writes the month first with dots, and in 02/02/27 the order makes no difference.
        numbers = _NUMBERS.match(text)
        return False if numbers and ("." in numbers[2] or int(numbers[1]) == int(numbers[3])) else None


def _order_shown(text: str) -> DateOrder | None:
    numbers = _NUMBERS.match(text)
    if not numbers or max(int(numbers[1]), int(numbers[3])) <= 12:
        return None
    return DateOrder.DAY_FIRST if int(numbers[1]) > 12 else DateOrder.MONTH_FIRST
