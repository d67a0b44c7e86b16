"""Routines' firings, in the server's state."""

import sqlite3
from dataclasses import fields

from mustered.model.routines import Firing, FiringStatus
from mustered.store.json_rows import typed

KEPT = 1000
"""How many of a routine's ended firings are kept. No cap bounds those that fail before they have a run."""
_COLUMNS = [field.name for field in fields(Firing)]
_QUOTED = ", ".join(f'"{name}"' for name in _COLUMNS)
_HAS_RESULT = f"outcome IN ('{FiringStatus.COMPLETED}', '{FiringStatus.FAILED}')"


def save(db: sqlite3.Connection, firing: Firing) -> Firing:
    db.execute(
        f"INSERT INTO firings ({_QUOTED}) VALUES ({', '.join(f':{name}' for name in _COLUMNS)}) "
        "ON CONFLICT (id) DO UPDATE SET payload = :payload, outcome = :outcome, note = :note",
        vars(firing),
    )
    return firing


def forget_old(db: sqlite3.Connection, name: str) -> None:
    old = "SELECT number FROM firings WHERE routine = ? AND outcome NOT NULL ORDER BY number DESC LIMIT -1 OFFSET ?"
    db.execute(f"DELETE FROM firings WHERE number IN ({old})", (name, KEPT))


def annotate(db: sqlite3.Connection, firing_id: str, note: str) -> None:
    db.execute("UPDATE firings SET note = ? WHERE id = ? AND outcome IS NULL", (note, firing_id))


def get(db: sqlite3.Connection, firing_id: str) -> Firing | None:
    return _first(db, "id = ?", firing_id)


def of_delivery(db: sqlite3.Connection, delivery: str, since: str) -> Firing | None:
    return _first(db, "delivery = ? AND created > ?", delivery, since)


def latest(db: sqlite3.Connection, name: str, since: str, limit: int | None) -> list[Firing]:
    """Newest first."""
    return _select(db, "routine = ? AND created > ? ORDER BY number DESC LIMIT ?", name, since, limit or -1)


def count(db: sqlite3.Connection, name: str, since: str = "", *, only_deliveries: bool = False) -> int:
    query = "SELECT count(*) FROM firings WHERE routine = ? AND created > ? AND (delivery NOT NULL OR NOT ?)"
    return int(db.execute(query, (name, since, only_deliveries)).fetchone()[0])


def unended(db: sqlite3.Connection, name: str | None = None) -> list[Firing]:
    """Oldest first."""
    return _select(db, "outcome IS NULL AND +routine = coalesce(?, routine) ORDER BY number", name)


def last_completed(db: sqlite3.Connection, name: str) -> Firing | None:
    return _first(db, "routine = ? AND outcome = ? ORDER BY number DESC", name, FiringStatus.COMPLETED)


def last_with_result(db: sqlite3.Connection, name: str) -> Firing | None:
    """One has a result once it has completed or failed."""
    return _first(db, f"routine = ? AND {_HAS_RESULT} ORDER BY number DESC", name)


def with_result_after(db: sqlite3.Connection, name: str, firing_id: str) -> list[Firing]:
    """Oldest first, and all of them where no firing has that id."""
    after = "number > coalesce((SELECT number FROM firings WHERE id = ?), 0)"
    return _select(db, f"routine = ? AND {_HAS_RESULT} AND {after} ORDER BY number", name, firing_id)


def _first(db: sqlite3.Connection, condition: str, *params: object) -> Firing | None:
    return next(iter(_select(db, f"{condition} LIMIT 1", *params)), None)


def _select(db: sqlite3.Connection, condition: str, *params: object) -> list[Firing]:
    return [typed(Firing, dict(row)) for row in db.execute(f"SELECT {_QUOTED} FROM firings WHERE {condition}", params)]
