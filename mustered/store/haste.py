"""Reading on the server's event loop, which must never wait. A read in haste fails where it would."""

import math
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

SECONDS = 0.02
_STEPS = 5000
"""Of SQLite's, between two looks at the clock."""
_CACHE_KIB = 32_000
"""A file has one such connection, which answers nearly every read."""
_deadline = ContextVar("deadline", default=math.inf)


class NoTime(Exception):
    pass


@contextmanager
def within(seconds: float) -> Iterator[None]:
    token = _deadline.set(time.monotonic() + seconds)
    try:
        yield
    finally:
        _deadline.reset(token)


def is_on() -> bool:
    return _deadline.get() < math.inf


def is_late() -> bool:
    return time.monotonic() > _deadline.get()


def refuse() -> None:
    """Call it before anything slow."""
    if is_on():
        raise NoTime


def restrict(db: sqlite3.Connection) -> None:
    """From now on it cannot write, waits for no lock, and is interrupted when time is up."""
    db.execute("PRAGMA query_only = ON")
    db.execute("PRAGMA busy_timeout = 0")
    db.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")
    db.set_progress_handler(is_late, _STEPS)
