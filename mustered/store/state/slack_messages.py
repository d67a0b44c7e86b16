"""The messages that came from Slack lately."""

import sqlite3
from datetime import datetime, timedelta

from mustered.model.times import instant

_REMEMBERED = timedelta(days=7)


def is_new(db: sqlite3.Connection, key: str, now: datetime) -> bool:
    """True only once. Slack repeats what it thinks was lost, and tells of a mention both as that and as a message."""
    db.execute("DELETE FROM slack_messages WHERE seen < ?", (instant(now - _REMEMBERED),))
    return db.execute("INSERT OR IGNORE INTO slack_messages VALUES (?, ?)", (key, instant(now))).rowcount > 0
