"""What the scheduler is given, and its record of each slot."""

import sqlite3
from collections.abc import Callable, Sequence
from datetime import datetime
from enum import StrEnum

from mustered.model.frozen import frozen
from mustered.model.members import Member
from mustered.model.schedules import Schedule
from mustered.model.times import stamp
from mustered.store.session import Session

KEPT = 100
"""How many of a key's slots are kept."""
RECENT = 20


@frozen
class Timed:
    key: str
    """Its kind and its name, as `routine:digest`."""
    title: str
    link: str
    """Its page, as `/routines/digest`."""
    schedule: Schedule
    fire: Callable[[Session, datetime], str | None]
    """Gets the slot, and returns what it made: a run's id or an item's reference. It may raise Skipped. Any other
    error marks the slot missed, and a person is told. It runs in the state transaction that records the slot."""
    paused: bool = False
    path: str | None = None
    """The file that holds its `schedule`, `timezone` and `paused`. Nothing fires while that cannot be read."""
    commits: bool = False
    """Then `fire` runs after that transaction, and again after a crash, so it must be idempotent."""
    notify: Sequence[str] = ()
    """Who hears of a slot that failed, besides the owners."""


class Skipped(Exception):
    """The slot is left out on purpose. When that keeps happening, `people` are told, or else the owners."""

    def __init__(self, reason: str, people: Sequence[Member] = (), item_id: str | None = None) -> None:
        super().__init__(reason)
        self.people = people
        self.item_id = item_id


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
