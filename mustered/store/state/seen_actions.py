"""A mark for each change that the daemon has read, so that a rebased or replayed copy wakes nobody again."""

import sqlite3
from collections.abc import Iterable


def add(db: sqlite3.Connection, marks: Iterable[str]) -> None:
    db.executemany("INSERT OR IGNORE INTO seen_actions VALUES (?)", zip(marks))


def has(db: sqlite3.Connection, mark: str) -> bool:
    return db.execute("SELECT 1 FROM seen_actions WHERE id = ?", (mark,)).fetchone() is not None


def has_any(db: sqlite3.Connection) -> bool:
    return db.execute("SELECT 1 FROM seen_actions").fetchone() is not None
