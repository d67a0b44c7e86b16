"""The outbox's table. A row is one message: a whole text, or one part of a long one."""

import json
import sqlite3
from collections.abc import Sequence
from dataclasses import astuple
from datetime import datetime, timedelta
from enum import StrEnum

from mustered.model.frozen import frozen
from mustered.model.times import instant
from mustered.store.conditions import having
from mustered.store.disk.sqlite import atomic

_KEPT = timedelta(days=90)


class Status(StrEnum):
    WAITING = "waiting"
    SENT = "sent"
    FAILED = "failed"
    DROPPED = "dropped"


@frozen
class Button:
    label: str
    value: str
    """What the service sends back when it is pressed."""
    is_primary: bool = False


@frozen
class Message:
    id: int
    service: str
    address: str
    key: str
    part: int
    text: str
    thread: str | None
    member_id: str | None
    item_id: str | None
    courtesy: int
    created: str
    status: str
    attempts: int
    tried: str | None
    not_before: str | None
    cause: str | None
    message_id: str | None
    buttons: str | None

    @property
    def its_buttons(self) -> list[Button]:
        return [Button(*each) for each in json.loads(self.buttons or "[]")]


def add(
    db: sqlite3.Connection,
    service: str,
    address: str,
    key: str,
    parts: Sequence[str],
    now: datetime,
    buttons: Sequence[Button] = (),
    **shared: str | bool | None,
) -> None:
    """Unless the address has had a text with that key. Each keyword sets a field of every part. The buttons go last."""
    row = {"service": service, "address": address, "key": key, "created": instant(now), **shared}
    query = f"INSERT INTO outbox (part, text, buttons, {', '.join(row)}) VALUES (?, ?, ?{', ?' * len(row)})"
    last = {len(parts) - 1: json.dumps([astuple(button) for button in buttons])} if buttons else {}
    with atomic(db):
        if not find(db, service=service, address=address, key=key):
            db.executemany(query, [(n, text, last.get(n), *row.values()) for n, text in enumerate(parts)])
            _forget_old(db, now)


def find(db: sqlite3.Connection, *statuses: Status, **equal: str | None) -> list[Message]:
    """Oldest first. Each keyword names a field and the value it must have."""
    where = having(**equal, status=statuses)
    return _select(db, where.sql, *where.params)


def item_of(db: sqlite3.Connection, service: str, address: str, **equal: str | None) -> str | None:
    """What the latest such message was about."""
    found = find(db, service=service, address=address, **equal)
    return found[-1].item_id if found else None


def first_in_line(db: sqlite3.Connection) -> list[Message]:
    """The oldest waiting message of each address."""
    return _select(db, "id IN (SELECT min(id) FROM outbox WHERE status = ? GROUP BY service, address)", Status.WAITING)


def latest_tried(db: sqlite3.Connection, service: str, address: str, since: str) -> Message | None:
    latest = "id = (SELECT max(id) FROM outbox WHERE service = ? AND address = ? AND tried > ?)"
    return next(iter(_select(db, latest, service, address, since)), None)


def undelivered(db: sqlite3.Connection, member_id: str, *, nobodys_too: bool) -> list[Message]:
    """A courtesy is left out. A message to a channel is nobody's."""
    theirs = "status IN (?, ?) AND NOT courtesy AND (member_id = ? OR (member_id IS NULL AND ?))"
    return _select(db, theirs, Status.WAITING, Status.FAILED, member_id, nobodys_too)


def tally(db: sqlite3.Connection, status: Status, since: str = "") -> tuple[int, str | None]:
    """How many were made after `since`, and when the oldest of them was."""
    query = "SELECT count(*), min(created) FROM outbox WHERE status = ? AND created > ?"
    count, oldest = db.execute(query, (status, since)).fetchone()
    return count, oldest


def last_tried(db: sqlite3.Connection, service: str, address: str) -> str | None:
    query = "SELECT max(tried) FROM outbox WHERE service = ? AND address = ?"
    latest: str | None = db.execute(query, (service, address)).fetchone()[0]
    return latest


def update(db: sqlite3.Connection, message: Message, **values: object) -> None:
    db.execute(
        f"UPDATE outbox SET {', '.join(f'{name} = ?' for name in values)} WHERE id = ?", (*values.values(), message.id)
    )


def close(db: sqlite3.Connection, message: Message, status: Status, **values: object) -> None:
    """A text is kept only where a reply may have to be matched with it, so a deleted chat leaves none here."""
    update(db, message, status=status, text=message.text if message.item_id else "", **values)


def fail(db: sqlite3.Connection, message: Message, cause: str) -> None:
    """The later parts of its text fail with it."""
    same_text = (message.service, message.address, message.key, message.part)
    later_parts = "service = ? AND address = ? AND key = ? AND part >= ?"
    db.execute(f"UPDATE outbox SET status = ?, cause = ? WHERE {later_parts}", (Status.FAILED, cause, *same_text))


def notices_since(db: sqlite3.Connection, member_id: str, moment: str) -> int:
    """How many messages have brought a member notices, on whichever service."""
    query = "SELECT count(DISTINCT key) FROM outbox WHERE member_id = ? AND created > ? AND key LIKE 'notice %'"
    return int(db.execute(query, (member_id, moment)).fetchone()[0])


def drop_waiting(db: sqlite3.Connection) -> None:
    for message in find(db, Status.WAITING):
        close(db, message, Status.DROPPED)


def forget_unsent(db: sqlite3.Connection, member_id: str, service: str | None = None) -> None:
    query = "DELETE FROM outbox WHERE member_id = ? AND service = coalesce(?, service) AND status != ?"
    db.execute(query, (member_id, service, Status.SENT))


def forget_service(db: sqlite3.Connection, service: str) -> None:
    db.execute("DELETE FROM outbox WHERE service = ?", (service,))


def _forget_old(db: sqlite3.Connection, now: datetime) -> None:
    oldest_kept = "SELECT id FROM outbox WHERE created >= ? ORDER BY id LIMIT 1"
    db.execute(
        f"DELETE FROM outbox WHERE id < ({oldest_kept}) AND +status != ?", (instant(now - _KEPT), Status.WAITING)
    )


def _select(db: sqlite3.Connection, condition: str, *params: object) -> list[Message]:
    return [Message(**row) for row in db.execute(f"SELECT * FROM outbox WHERE {condition} ORDER BY id", params)]
