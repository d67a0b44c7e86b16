"""Small typed values in the server's state, each with an optional secret beside it."""

import json
import sqlite3
from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

from mustered.model.connections import Connection, Connector, Pause, Provider
from mustered.model.frozen import frozen
from mustered.store.disk.sqlite import atomic
from mustered.store.json_rows import dump, typed
from mustered.store.state import vault

T = TypeVar("T")


@frozen
class Table(Generic[T]):
    kind: str
    shape: type[T]
    admits: bool = False
    """Its values let someone in. Each has a random id, which counts as revoked once it is deleted or replaced."""

    def get(self, db: sqlite3.Connection, key: str) -> T | None:
        row = db.execute("SELECT data FROM records WHERE kind = ? AND key = ?", (self.kind, key)).fetchone()
        return typed(self.shape, json.loads(row[0])) if row else None

    def all(self, db: sqlite3.Connection) -> dict[str, T]:
        rows = db.execute("SELECT key, data FROM records WHERE kind = ? ORDER BY key", (self.kind,))
        return {key: typed(self.shape, json.loads(data)) for key, data in rows}

    def under(self, db: sqlite3.Connection, prefix: str) -> list[T]:
        """Those whose key begins so."""
        query = "SELECT data FROM records WHERE kind = ?1 AND key >= ?2 AND key < ?2 || char(1114111)"
        return [typed(self.shape, json.loads(row[0])) for row in db.execute(query, (self.kind, prefix))]

    def above(self, db: sqlite3.Connection, field: str, least: int) -> list[T]:
        """Those whose `field` is higher than that. The others are not parsed."""
        query = "SELECT data FROM records WHERE kind = ? AND json_extract(data, ?) > ?"
        return [typed(self.shape, json.loads(row[0])) for row in db.execute(query, (self.kind, f"$.{field}", least))]

    def keys(self, db: sqlite3.Connection) -> set[str]:
        return {row[0] for row in db.execute("SELECT key FROM records WHERE kind = ?", (self.kind,))}

    def version(self, db: sqlite3.Connection) -> str:
        """Differs whenever a value does, and costs far less than reading them all."""
        query = "SELECT json_group_object(key, data) FROM records WHERE kind = ?"
        return str(db.execute(query, (self.kind,)).fetchone()[0])

    def put(self, db: sqlite3.Connection, key: str, value: T, secret: str | None = None) -> None:
        """Replaces the secret too, so that an old one never follows a new address."""
        row = (self.kind, key, dump(value), vault.seal(secret) if secret else None)
        if not self.admits:
            db.execute("REPLACE INTO records VALUES (?, ?, ?, ?, NULL)", row)
            return
        with atomic(db):
            _revoke(db, "kind = ? AND key = ? AND (data, secret) IS NOT (?, ?)", *row)
            db.execute("INSERT OR IGNORE INTO records VALUES (?, ?, ?, ?, lower(hex(randomblob(8))))", row)

    def update(self, db: sqlite3.Connection, key: str, value: T) -> None:
        db.execute("UPDATE records SET data = ? WHERE kind = ? AND key = ?", (dump(value), self.kind, key))

    def secret(self, db: sqlite3.Connection, key: str) -> str | None:
        row = db.execute("SELECT secret FROM records WHERE kind = ? AND key = ?", (self.kind, key)).fetchone()
        return vault.unseal(row[0]) if row and row[0] else None

    def delete(self, db: sqlite3.Connection, key: str) -> None:
        if self.admits:
            _revoke(db, "kind = ? AND key = ?", self.kind, key)
        else:
            db.execute("DELETE FROM records WHERE kind = ? AND key = ?", (self.kind, key))


PROVIDERS = Table("provider", Provider)
CONNECTIONS = Table("connection", Connection)
"""By the agent's permanent id, so a later member with its handle inherits nothing."""
FALLBACKS = Table("fallback", Connection)
"""By the agent's id and the fallback's number."""
CONNECTORS = Table("connector", Connector)
PAUSES = Table("pause", Pause)
LIMITS = Table("limit", float)
OPERATORS = Table("operator", str, admits=True)
"""Each one's handle, by their permanent id."""
JOINED = Table("joined", bool)
"""By the id of each person who has signed in."""


_HOLDER = f"""CASE
    WHEN kind IN ('{OPERATORS.kind}', '{CONNECTIONS.kind}', 'invited', 'invited by') THEN key
    WHEN kind = '{FALLBACKS.kind}' THEN substr(key, 1, instr(key, ' ') - 1)
    WHEN kind IN ('link', 'link-code') THEN substr(key, instr(key, ' ') + 1)
    WHEN kind = 'identity' THEN json_extract(data, '$')
END"""
"""The id of the member to whom a record gives a right."""


def revoke_ids(db: sqlite3.Connection, ids: Iterable[str]) -> list[str]:
    """Returns the kind of each that was there."""
    return _revoke(db, "grant_id IN (SELECT value FROM json_each(?))", json.dumps(list(ids)))


def revoke_with(db: sqlite3.Connection, kind: str, field: str, value: str) -> None:
    _revoke(db, "kind = ? AND json_extract(data, ?) = ?", kind, f"$.{field}", value)


def revoke_rights_of(db: sqlite3.Connection, member_id: str) -> list[str]:
    """Returns the kind of each."""
    return _revoke(db, f"{_HOLDER} = ?", member_id)


def holders_of_rights(db: sqlite3.Connection) -> set[str]:
    return {row[0] for row in db.execute(f"SELECT {_HOLDER} FROM records")} - {None}


def hold_webhooks_of(db: sqlite3.Connection, handle: str) -> None:
    """A webhook's secret is for an agent's handle. This holds its deliveries until an operator makes a new one."""
    db.execute(
        "UPDATE records SET data = json_set(data, '$.agent', 'an earlier ' || ?1) "
        "WHERE kind = 'webhook' AND json_extract(data, '$.agent') = ?1",
        (handle,),
    )


def delete_kinds(db: sqlite3.Connection, goes: Callable[[str], object]) -> None:
    """Empties each table whose kind `goes`."""
    kinds = [row[0] for row in db.execute("SELECT DISTINCT kind FROM records")]
    db.executemany("DELETE FROM records WHERE kind = ?", zip(filter(goes, kinds)))


def sealed_secrets(db: sqlite3.Connection) -> list[tuple[str, str, bytes]]:
    """Each after its kind and its key."""
    query = "SELECT kind, key, secret FROM records WHERE secret NOT NULL ORDER BY kind, key"
    return [(kind, key, sealed) for kind, key, sealed in db.execute(query)]


def replace_sealed(db: sqlite3.Connection, kind: str, key: str, sealed: bytes) -> None:
    db.execute("UPDATE records SET secret = ? WHERE kind = ? AND key = ?", (sealed, kind, key))


def _revoke(db: sqlite3.Connection, where: str, *params: object) -> list[str]:
    """Returns the kind of each."""
    with atomic(db):
        db.execute(f"INSERT OR IGNORE INTO revocations SELECT grant_id FROM records WHERE {where}", params)
        return [row[0] for row in db.execute(f"DELETE FROM records WHERE {where} RETURNING kind", params)]
