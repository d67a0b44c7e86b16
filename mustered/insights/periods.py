"""The stretch of time that is measured, in the workspace's time zone."""

from bisect import bisect_right
from collections.abc import Iterable
from datetime import date, datetime, time, timedelta, tzinfo
from itertools import accumulate
from zoneinfo import ZoneInfo

from propcache.api import cached_property

from mustered.model import dates
from mustered.model.errors import Invalid
from mustered.model.frozen import frozen


@frozen
class Period:
    start: int
    end: int
    """The first second after it."""
    now: int
    zone: ZoneInfo

    def day(self, seconds: int) -> date:
        return datetime.fromtimestamp(seconds, self.zone).date()

    def holds(self, seconds: int | None) -> bool:
        return seconds is not None and self.start <= seconds < self.end

    @property
    def close(self) -> int:
        """The moment that ages are measured to."""
        return min(self.end, self.now)

    @cached_property
    def days(self) -> list[date]:
        first = self.day(self.start)
        return [first + timedelta(n) for n in range((self.day(self.end - 1) - first).days + 1)]

    @property
    def unit(self) -> str:
        return "day" if len(self.days) <= 62 else "week" if len(self.days) <= 550 else "month"

    @cached_property
    def buckets(self) -> list[date]:
        """The first day of each day, week or month. Weeks begin on Monday."""
        unit, (first, *rest) = self.unit, self.days
        return [first, *(day for day in rest if {"day": True, "week": not day.weekday(), "month": day.day == 1}[unit])]

    @cached_property
    def ends(self) -> list[int]:
        return [*(_midnight(day, self.zone) for day in self.buckets[1:]), self.end]

    def count(self, moments: Iterable[int]) -> list[int]:
        """How many fall in each bucket."""
        counts = [0] * len(self.ends)
        for moment in filter(self.holds, moments):
            counts[bisect_right(self.ends, moment)] += 1
        return counts

    def tally(self, spans: Iterable[tuple[int, int]]) -> list[int]:
        """How many spans last over each bucket's end."""
        changes = [0] * (len(self.ends) + 1)
        for start, end in spans:
            changes[bisect_right(self.ends, start)] += 1
            changes[bisect_right(self.ends, end)] -= 1
        return list(accumulate(changes[:-1]))


def between(since: str | int, until: str | None, now: datetime) -> Period:
    """`now` is in the workspace's zone. A day counts whole at either end, and no period reaches past now."""
    assert isinstance(now.tzinfo, ZoneInfo)
    present = int(now.timestamp())
    start = since if isinstance(since, int) else _moment(since, now, is_end=False)
    end = min(_moment(until, now, is_end=True) if until else present + 1, present + 1)
    if start >= end:
        raise Invalid("the period begins in the future" if start > present else "the period ends before it begins")
    return Period(start, end, present, now.tzinfo)


def _moment(typed: str, now: datetime, *, is_end: bool) -> int:
    assert now.tzinfo
    when = dates.read(typed, now, dates.Toward.PAST)
    if when.day.year <= 1970:
        raise Invalid(f"“{typed}” is too long ago", hint="`all` means since the beginning")
    if when.day.year > now.year + 1:  # No period reaches that far, and the calendar ends somewhere.
        return int(now.timestamp()) + 1
    return int((when.end if is_end else when.start)(now.tzinfo).timestamp())


def _midnight(day: date, zone: tzinfo | None) -> int:
    return int(datetime.combine(day, time.min, zone).timestamp())
