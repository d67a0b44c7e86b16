"""What the state remembers about syncing."""

import json
import sqlite3
from dataclasses import asdict, dataclass

from mustered.store.database import get_meta, set_meta


@dataclass(frozen=True)
class SyncRecord:
    approved_url: str | None = None
    """The remote that a person agreed to publish the board to."""
    synced: str | None = None
    trouble: str | None = None
    """Why the last sync left something unpushed."""


def load(db: sqlite3.Connection) -> SyncRecord:
    return SyncRecord(**json.loads(get_meta(db, "sync") or "{}"))


def save(db: sqlite3.Connection, record: SyncRecord) -> None:
    set_meta(db, "sync", json.dumps(asdict(record)))
