"""The scheduler's record of each slot, by the key of what is scheduled."""

import sqlite3
from datetime import datetime
from enum import StrEnum

from mustered.model.frozen import frozen
from mustered.model.times import stamp

KEPT = 100
"""How many of a key's slots are kept."""
RECENT = 20


class Outcome(StrEnum):
    FIRING = "firing"
    FIRED = "fired"
    SKIPPED = "skipped"
    MISSED = "missed"


@frozen
class Slot:
    time: str
    outcome: Outcome
    note: str | None = None
    """Why it was skipped or missed."""
    made: str | None = None
    since: str | None = None
    """Set where one record stands for every slot from then to `time`."""


def recent(db: sqlite3.Connection, key: str, limit: int = RECENT) -> list[Slot]:
    """Latest first."""
    query = "SELECT time, outcome, note, made, since FROM slots WHERE key = ? ORDER BY rowid DESC LIMIT ?"
    return [Slot(row[0], Outcome(row[1]), *row[2:]) for row in db.execute(query, (key, limit))]


def firing(db: sqlite3.Connection) -> dict[str, datetime]:
    """The slots that were recorded and have not been seen through, by key."""
    rows = db.execute("SELECT key, time FROM slots WHERE outcome = 'firing'")
    return {key: datetime.fromisoformat(time) for key, time in rows}


def record(db: sqlite3.Connection, key: str, slot: Slot) -> bool:
    """False for a slot that has a record already."""
    query = "INSERT OR IGNORE INTO slots VALUES (:key, :time, :outcome, :note, :made, :since)"
    is_new = db.execute(query, vars(slot) | {"key": key}).rowcount > 0
    old = "SELECT rowid FROM slots WHERE key = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?"
    db.execute(f"DELETE FROM slots WHERE rowid IN ({old})", (key, KEPT))
    return is_new


def conclude(
    db: sqlite3.Connection, key: str, outcome: Outcome, *, note: str | None = None, made: str | None = None
) -> None:
    """Give the key's firing slot, if it has one, its outcome."""
    query = "UPDATE slots SET outcome = ?, note = ?, made = ? WHERE key = ? AND outcome = 'firing'"
    db.execute(query, (outcome, note, made, key))


def forget_missed_after(db: sqlite3.Connection, moment: datetime) -> None:
    db.execute("DELETE FROM slots WHERE outcome = ? AND time > ?", (Outcome.MISSED, stamp(moment)))


def keys(db: sqlite3.Connection, prefix: str) -> set[str]:
    return {row[0] for row in db.execute("SELECT DISTINCT key FROM slots WHERE key GLOB ?", (f"{prefix}*",))}


def forget(db: sqlite3.Connection, prefix: str) -> None:
    db.execute("DELETE FROM slots WHERE key GLOB ?", (f"{prefix}*",))


def count_by_outcome(db: sqlite3.Connection, since: str) -> dict[str, int]:
    counts = db.execute("SELECT outcome, count(*) FROM slots WHERE time > ? GROUP BY 1", (since,))
    return dict.fromkeys(Outcome, 0) | dict(counts)
