"""Keeping SQLite connections between uses. Opening one costs more than most of a server's answers."""

import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_MOST_IDLE = 24
"""For each file."""

_idle: dict[Path, list[tuple[int, sqlite3.Connection]]] = {}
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
    inode = inode_of(path)
    taken, is_kept = _take(path, inode), False
    db = taken or connect()
    try:
        yield db
        is_kept = _keep(path, inode, db)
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


def _take(path: Path, inode: int | None) -> sqlite3.Connection | None:
    with _guard:
        while _idle.get(path):
            opened, db = _idle[path].pop()
            if opened == inode:
                return db
            db.close()
    return None


def _keep(path: Path, inode: int | None, db: sqlite3.Connection) -> bool:
    with suppress(sqlite3.Error):  # The work is done, and must not be taken for failed.
        db.rollback()
        with _guard:
            if inode is not None and _keepers and len(_idle.setdefault(path, [])) < _MOST_IDLE:
                _idle[path].append((inode, db))
                return True
    return False
