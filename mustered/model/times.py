"""Instants are stored and shown as UTC text, which sorts in time order."""

from collections.abc import Callable
from datetime import UTC, datetime

Clock = Callable[[], datetime]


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


def instant(moment: datetime) -> str:
    """The form that the state compares."""
    return stamp(moment, "milliseconds")
