"""When each item last changed, by which the watchdog knows that work has stalled."""

import sqlite3
from collections.abc import Iterable
from datetime import datetime

from mustered.model.times import instant


def note(db: sqlite3.Connection, item_ids: Iterable[str], now: datetime) -> None:
    db.executemany("REPLACE INTO movements VALUES (?, ?)", [(item_id, instant(now)) for item_id in item_ids])


def watch(db: sqlite3.Connection, item_id: str, now: datetime) -> None:
    """An item that was never seen to move counts from now."""
    db.execute("INSERT OR IGNORE INTO movements VALUES (?, ?)", (item_id, instant(now)))


def last(db: sqlite3.Connection, item_id: str | None) -> str:
    """Empty where there was none."""
    return next((row[0] for row in db.execute("SELECT moved FROM movements WHERE item_id = ?", (item_id,))), "")
