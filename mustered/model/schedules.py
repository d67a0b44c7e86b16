"""When something starts by itself."""

from collections.abc import Sequence
from dataclasses import field, replace
from datetime import date, datetime
from typing import Self
from zoneinfo import ZoneInfo

from mustered.model.frozen import frozen

KEYS = ("schedule", "timezone", "paused")
"""The keys that decide when a file's schedule fires."""

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)


@frozen
class Schedule:
    text: str = field(compare=False)
    """As it was typed."""
    words: str
    crons: tuple[str, ...] = ()
    """The times on the zone's clock are those that any of these matches."""
    once: str | None = None
    """A time on the zone's clock, as 2027-03-01T09:00."""
    timezone: str | None = None
    """None means the workspace's."""

    def __str__(self) -> str:
        return f"{self.words} ({self.timezone or 'workspace time'})"

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone or "UTC")

    def in_zone(self, default: str) -> Self:
        return replace(self, timezone=self.timezone or default)


def day_in_words(moment: date) -> str:
    return f"{WEEKDAYS[moment.weekday()][:3]} {moment.day} {MONTHS[moment.month - 1][:3]} {moment.year}"


def time_in_words(moment: datetime, zone: ZoneInfo) -> str:
    local = moment.astimezone(zone)
    name = local.tzname() or ""
    return f"{day_in_words(local)} at {local:%H:%M} {name if name.isalpha() else 'UTC' + name}"


def listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(words[:-1]), words[-1])))


def ordinal(number: int) -> str:
    return f"{number}{'th' if 10 < number < 14 else {1: 'st', 2: 'nd', 3: 'rd'}.get(number % 10, 'th')}"
