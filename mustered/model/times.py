"""Instants are stored and shown as UTC text, which sorts in time order."""

import re
from collections.abc import Callable
from datetime import UTC, datetime

Clock = Callable[[], datetime]

_LONGEST_RETRY_SECONDS = 7 * 24 * 3600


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


def retry_after(header: str | None, now: datetime) -> float | None:
    """The seconds that a `Retry-After` header asks for, up to a week. None where it is neither a number nor a date."""
    from email.utils import parsedate_to_datetime

    text = (header or "").strip()
    try:
        if re.fullmatch(r"[0-9]+(\.[0-9]+)?", text):
            seconds = float(text)
        else:
            moment = parsedate_to_datetime(text)
            seconds = (moment.replace(tzinfo=moment.tzinfo or UTC) - now).total_seconds()
    except (ValueError, OverflowError):
        return None
    return min(max(seconds, 0), _LONGEST_RETRY_SECONDS)
