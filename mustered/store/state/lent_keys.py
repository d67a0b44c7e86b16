"""Keys that a member made for an agent or for workers. That member has seen them, so they end with a removal."""

import sqlite3

from mustered.store.state import credentials, records
from mustered.store.state.records import Table

_MAKERS = Table("key maker", str)
"""A member's id, by the digest of a key that they made for an agent."""
WORKER_KEY = "worker key"


def note(db: sqlite3.Connection, secret: str, maker_id: str) -> None:
    _MAKERS.put(db, credentials.digest(secret), maker_id)


def maker_of(db: sqlite3.Connection, secret: str) -> str | None:
    return _MAKERS.get(db, credentials.digest(secret))


def end(db: sqlite3.Connection, member_id: str, handle: str) -> list[str]:
    """Returns the digests of the agents' keys. Forgetting a worker cuts it off."""
    digests = [digest for digest, maker in _MAKERS.all(db).items() if maker == member_id]
    for digest in digests:
        credentials.revoke_digest(db, digest)
        _MAKERS.delete(db, digest)
    records.revoke_with(db, WORKER_KEY, "created_by", handle)
    forget_keyless(db)
    return digests


def forget_keyless(db: sqlite3.Connection) -> None:
    """Workers whose key is gone, with the secrets of their commands."""
    keys = "SELECT json_extract(data, '$.id') FROM records WHERE kind = ?"
    names = f"SELECT key FROM records WHERE kind = 'worker' AND json_extract(data, '$.key_id') NOT IN ({keys})"
    query = f"DELETE FROM records WHERE kind IN ('worker', 'worker''s command') AND key IN ({names})"
    db.execute(query, (WORKER_KEY,))
