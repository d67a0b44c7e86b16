"""Opening SQLite files the same way everywhere."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_WAIT_SECONDS = 600


def connect(path: Path) -> sqlite3.Connection:
    db = sqlite3.connect(path, timeout=_WAIT_SECONDS, isolation_level=None)
    db.row_factory = sqlite3.Row
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL")
            db.execute("PRAGMA synchronous = FULL")  # Some builds default to less for WAL.
            return db
        except sqlite3.DatabaseError as error:
            # SQLite does not wait for this lock when two processes create the file at once.
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                db.close()
                raise
            time.sleep(0.01)


@contextmanager
def atomic(db: sqlite3.Connection) -> Iterator[None]:
    """A write transaction. Inside another one it is part of that."""
    if db.in_transaction:
        yield
        return
    db.execute("BEGIN IMMEDIATE")
    with db:
        yield


def run_script(db: sqlite3.Connection, script: str) -> None:
    """Unlike `executescript`, this stays inside the open transaction."""
    for statement in script.split(";"):
        db.execute(statement)


def version(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def get_meta(db: sqlite3.Connection, key: str) -> str | None:
    row = db.execute("SELECT value FROM meta WHERE key = ?", (key,)).fetchone()
    return row[0] if row else None


def set_meta(db: sqlite3.Connection, key: str, value: str) -> None:
    db.execute("REPLACE INTO meta VALUES (?, ?)", (key, value))


def open_cache(path: Path, schema: str) -> sqlite3.Connection:
    """A database that can be rebuilt from git. Its caller puts the schema's version in the file's name."""
    path.parent.mkdir(exist_ok=True)
    db = connect(path)
    db.execute("PRAGMA synchronous = NORMAL")
    if not version(db):
        with atomic(db):
            if not version(db):
                run_script(db, schema)
                db.execute("PRAGMA user_version = 1")
    return db


def is_corruption(error: sqlite3.Error) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
