"""Instants are stored and shown as UTC text, which sorts in time order."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta

Clock = Callable[[], datetime]
UNTIL_HINT = "write a day as 2027-08-15, or a time as 2027-08-15 14:00"


def system_clock() -> datetime:
    return datetime.now(UTC)


def stamp(moment: datetime, precision: str = "seconds") -> str:
    return moment.astimezone(UTC).isoformat(timespec=precision).replace("+00:00", "Z")


def parse_stamp(text: str) -> datetime | None:
    """An ISO 8601 date or instant; one without a zone is in UTC."""
    try:
        moment = datetime.fromisoformat(text.strip())
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        return None


def end_of(until: str, zone: str) -> datetime | None:
    """The midnight that ends an ISO 8601 date, or the time itself. One without an offset is in `zone`."""
    from zoneinfo import ZoneInfo

    try:
        moment = datetime.fromisoformat(until) + timedelta(days=len(until) <= len("2027-08-15"))
        return moment.replace(tzinfo=moment.tzinfo or ZoneInfo(zone)).astimezone(UTC)
    except (ValueError, OverflowError):
        return None


def instant(moment: datetime) -> str:
    """The form that the state compares."""
    return stamp(moment, "milliseconds")
