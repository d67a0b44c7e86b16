"""What the state remembers about syncing."""

import json
import sqlite3
from dataclasses import asdict, replace

from mustered.model.frozen import frozen
from mustered.store.disk.sqlite import atomic, get_meta, set_meta


@frozen
class SyncRecord:
    approved_url: str | None = None
    """The remote that a person agreed to publish the board to."""
    synced: str | None = None
    trouble: str | None = None
    """Why the last sync left something unpushed."""
    met: str | None = None
    """The remote's branch, such as origin/main, once it has been seen there."""
    rewritten: bool = False
    """The trouble is a rewrite of history, which waits for a person's choice."""


@frozen
class Outage:
    """The failures that the daemon has seen since the last good sync."""

    failures: int = 0
    since: str | None = None
    is_new: bool = False
    """A sync has failed since the daemon last looked."""


def load(db: sqlite3.Connection) -> SyncRecord:
    return SyncRecord(**json.loads(get_meta(db, "sync") or "{}"))


def save(db: sqlite3.Connection, record: SyncRecord) -> None:
    with atomic(db):
        set_meta(db, "sync", json.dumps(asdict(record)))
        save_outage(db, replace(outage(db), is_new=True) if record.trouble else Outage())


def outage(db: sqlite3.Connection) -> Outage:
    return Outage(**json.loads(get_meta(db, "sync outage") or "{}"))


def save_outage(db: sqlite3.Connection, value: Outage) -> None:
    set_meta(db, "sync outage", json.dumps(asdict(value)))
