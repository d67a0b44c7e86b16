"""Keeping SQLite connections between uses. Opening one costs more than most of a server's answers."""

import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mustered.store import haste

_MOST_IDLE = 8
"""For each file."""

_Kind = tuple[Path, bool]
"""A file, and whether the connection is for reading in haste."""
_idle: dict[_Kind, list[tuple[int, sqlite3.Connection]]] = {}
"""Each with the inode of the file that it has open."""
_keepers = 0
_guard = threading.Lock()


@contextmanager
def keeping() -> Iterator[None]:
    """Outside such a block, a connection is closed after its use."""
    global _keepers
    with _guard:
        _keepers += 1
    try:
        yield
    finally:
        with _guard:
            _keepers -= 1
            for _, db in (entry for entries in _idle.values() for entry in entries):
                db.close()
            _idle.clear()


@contextmanager
def borrowed(path: Path, connect: Callable[[], sqlite3.Connection]) -> Iterator[sqlite3.Connection]:
    """What is not committed is rolled back."""
    inode, kind = inode_of(path), (path, haste.is_on())
    taken, is_kept = _take(kind, inode), False
    db = taken or connect()
    try:
        if haste.is_on() and not taken:
            haste.restrict(db)
        try:
            yield db
        except haste.NoTime:
            is_kept = _keep(kind, inode, db)
            raise
        is_kept = _keep(kind, inode, db)
    finally:
        if not is_kept:
            db.close()


def inode_of(path: Path) -> int | None:
    """None for a file that is missing or empty."""
    try:
        found = path.stat()
    except FileNotFoundError:
        return None
    return found.st_ino if found.st_size else None


def _take(kind: _Kind, inode: int | None) -> sqlite3.Connection | None:
    with _guard:
        while _idle.get(kind):
            opened, db = _idle[kind].pop()
            if opened == inode:
                return db
            db.close()
    return None


def _keep(kind: _Kind, inode: int | None, db: sqlite3.Connection) -> bool:
    with suppress(sqlite3.Error):  # The work is done, and must not be taken for failed.
        db.rollback()
        with _guard:
            if inode is not None and _keepers and len(_idle.setdefault(kind, [])) < _MOST_IDLE:
                _idle[kind].append((inode, db))
                return True
    return False
