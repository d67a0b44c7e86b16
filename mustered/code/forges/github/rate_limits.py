"""Staying within GitHub's rate limits. An allowance is the limit that a token draws on."""

import math
import sqlite3
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from mustered.model.frozen import frozen
from mustered.model.times import retry_after, system_clock
from mustered.store.state.records import Table

SECONDS_BETWEEN_WRITES = 1.0
_FIRST_WAIT_SECONDS = 60
_LONGEST_WAIT_SECONDS = 3600


@frozen
class _Backoff:
    """The last wait for a secondary limit, kept until a request of the same kind gets through."""

    seconds: int
    is_write: bool


@dataclass
class _Turn:
    lock: threading.Lock = field(default_factory=threading.Lock)
    last_ended: float = float("-inf")


_LIMITED = Table("github-limited", str)
"""Until when each allowance is used up. GitHub bans a client that keeps asking meanwhile."""
_BACKOFFS = Table("github-backoff", _Backoff)
_TURNS: defaultdict[tuple[str, str], _Turn] = defaultdict(_Turn)


def limited_until(db: sqlite3.Connection, allowance: str | None = None) -> datetime | None:
    """For one allowance, or for any."""
    ends = [datetime.fromisoformat(end) for name, end in _LIMITED.all(db).items() if allowance in (None, name)]
    return max((end for end in ends if end > system_clock()), default=None)


@contextmanager
def turn_to_write(url: str, allowance: str) -> Iterator[None]:
    """This process's writes go one at a time, with a pause after each."""
    turn = _TURNS[url, allowance]
    with turn.lock:
        time.sleep(max(turn.last_ended + SECONDS_BETWEEN_WRITES - time.monotonic(), 0))
        try:
            yield
        finally:
            turn.last_ended = time.monotonic()


def note_success(db: sqlite3.Connection, allowance: str, *, is_write: bool) -> None:
    if (backoff := _BACKOFFS.get(db, allowance)) and (is_write or not backoff.is_write):
        _BACKOFFS.delete(db, allowance)


def note_refusal(
    db: sqlite3.Connection, allowance: str, status: int, headers: Mapping[str, str], said: str, *, is_write: bool
) -> datetime | None:
    """Where it is a rate limit, returns when that ends."""
    asked, reset = retry_after(headers.get("retry-after"), system_clock()), headers.get("x-ratelimit-reset", "")
    if status not in (403, 429):
        return None
    if headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal() and asked is None:
        until = datetime.fromtimestamp(int(reset), UTC)
    elif asked is not None or status == 429 or "rate limit" in said.lower():
        seconds = _FIRST_WAIT_SECONDS if asked is None else math.ceil(asked)
        if earlier := _BACKOFFS.get(db, allowance):
            seconds = max(seconds, min(earlier.seconds * 2, _LONGEST_WAIT_SECONDS))
        _BACKOFFS.put(db, allowance, _Backoff(seconds, is_write))
        until = system_clock() + timedelta(seconds=seconds)
    else:
        return None
    _LIMITED.put(db, allowance, until.isoformat())
    return until
