"""The replies to requests that came with an idempotency key, so that a repeat gets the first reply and does nothing.

A reply can hold a new key or a chat's text. It is sealed with the caller's credential, which the state lacks."""

import hashlib
import json
import sqlite3
import zlib
from dataclasses import asdict, field
from datetime import datetime, timedelta
from typing import Any

from mustered.model.errors import Conflict, Invalid
from mustered.model.frozen import frozen
from mustered.model.times import instant
from mustered.store.disk.sqlite import atomic
from mustered.store.state import vault

KEPT = timedelta(hours=24)


@frozen
class Ticket:
    """An idempotency key, bound to who sent it and to what they asked."""

    id: str
    request: str
    cipher_key: str
    replies: list["Reply"] = field(default_factory=list, compare=False)
    """Where the work leaves its reply for the door. The last one counts."""

    @classmethod
    def of(cls, key: str, member_id: str | None, credential: str, request: object) -> "Ticket":
        return cls(_digest(member_id, key), _digest(request), _digest(credential, key))


@frozen
class Reply:
    request: str
    body: Any = None
    """None until the work is done."""
    action_id: str | None = None
    """That of the commit which has to exist for the reply to be true."""
    after: str | None = None
    """A commit from before that one."""
    did: str | None = None
    """What the commit says. Empty where there was nothing to commit."""


def find(db: sqlite3.Connection, ticket: Ticket, now: datetime) -> Reply | None:
    query = "SELECT sealed FROM replies WHERE id = ? AND asked > ?"
    if (row := db.execute(query, (ticket.id, instant(now - KEPT))).fetchone()) is None:
        return None
    try:
        reply = Reply(**json.loads(zlib.decompress(vault.unseal_bytes(row[0], ticket.cipher_key))))
    except vault.Undecryptable:
        message = "this Idempotency-Key was first sent with another key or sign-in of yours, so nothing was done"
        raise Conflict(message, hint="look whether that request was carried out") from None
    if reply.request != ticket.request:
        raise Invalid("this Idempotency-Key was first sent with another request", hint="use a new one for each request")
    return reply


def keep(db: sqlite3.Connection, ticket: Ticket, reply: Reply, now: datetime) -> None:
    sealed = vault.seal_bytes(zlib.compress(json.dumps(asdict(reply)).encode()), ticket.cipher_key)
    with atomic(db):
        db.execute("DELETE FROM replies WHERE asked <= ?", (instant(now - KEPT),))
        db.execute("REPLACE INTO replies VALUES (?, ?, ?)", (ticket.id, instant(now), sealed))


def forget(db: sqlite3.Connection, ticket: Ticket) -> None:
    db.execute("DELETE FROM replies WHERE id = ?", (ticket.id,))


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()
