"""The outbox's table. A row is one message: a whole text, or one part of a long one."""

import sqlite3
from datetime import datetime, timedelta
from enum import StrEnum

from mustered.messaging.long_texts import split
from mustered.messaging.services import sending
from mustered.model.frozen import frozen
from mustered.model.times import instant
from mustered.store.disk.sqlite import atomic
from mustered.store.state.secret_mask import Mask

_KEPT = timedelta(days=90)
_MOST_PARTS = 20


class Status(StrEnum):
    WAITING = "waiting"
    SENT = "sent"
    FAILED = "failed"
    DROPPED = "dropped"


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


def post(
    db: sqlite3.Connection,
    service: str,
    address: str,
    text: str,
    *,
    once: str,
    now: datetime,
    thread: str | None = None,
    member_id: str | None = None,
    item_id: str | None = None,
    courtesy: bool = False,
) -> None:
    """Queue plain text, which the service's `send` escapes. An address gets one text for each value of `once`.

    With `member_id` it is dropped if that member leaves or unlinks first. With `item_id` a reply to it is a comment.
    A `courtesy`, such as a word to a stranger, troubles nobody when it fails.
    """
    limits = sending(service)
    parts = split(Mask(db)(text), limits.LIMIT, limits.size)
    if len(parts) > _MOST_PARTS:
        parts[_MOST_PARTS:] = ["(The rest is too long to send here.)"]
    columns = "service, address, key, part, text, thread, member_id, item_id, courtesy, created"
    shared = (thread, member_id, item_id, courtesy, instant(now))
    rows = [(service, address, once, n, part, *shared) for n, part in enumerate(parts)]
    with atomic(db):
        if not find(db, "service = ? AND address = ? AND key = ?", service, address, once):
            db.executemany(f"INSERT INTO outbox ({columns}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
            _forget_old(db, now)


def find(db: sqlite3.Connection, where: str, *parameters: object) -> list[Message]:
    return [Message(**row) for row in db.execute(f"SELECT * FROM outbox WHERE {where} ORDER BY id", parameters)]


def item_of(db: sqlite3.Connection, service: str, address: str, column: str, value: str | None) -> str | None:
    """What the latest such message was about."""
    found = find(db, f"service = ? AND address = ? AND {column} = ?", service, address, value)
    return found[-1].item_id if found else None


def first_in_line(db: sqlite3.Connection) -> list[Message]:
    """The oldest waiting message of each address."""
    return find(db, "id IN (SELECT min(id) FROM outbox WHERE status = ? GROUP BY service, address)", Status.WAITING)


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
    where = "service = ? AND address = ? AND key = ? AND part >= ?"
    db.execute(f"UPDATE outbox SET status = ?, cause = ? WHERE {where}", (Status.FAILED, cause, *same_text))


def notices_since(db: sqlite3.Connection, member_id: str, moment: str) -> int:
    """How many messages have brought a member notices, on whichever service."""
    query = "SELECT count(DISTINCT key) FROM outbox WHERE member_id = ? AND created > ? AND key LIKE 'notice %'"
    return int(db.execute(query, (member_id, moment)).fetchone()[0])


def drop_waiting(db: sqlite3.Connection) -> None:
    for message in find(db, "status = ?", Status.WAITING):
        close(db, message, Status.DROPPED)


def forget_service(db: sqlite3.Connection, service: str) -> None:
    db.execute("DELETE FROM outbox WHERE service = ?", (service,))


def forget_unsent(db: sqlite3.Connection, service: str, member_id: str) -> None:
    db.execute(
        "DELETE FROM outbox WHERE service = ? AND member_id = ? AND status != ?", (service, member_id, Status.SENT)
    )


def _forget_old(db: sqlite3.Connection, now: datetime) -> None:
    oldest_kept = "SELECT id FROM outbox WHERE created >= ? ORDER BY id LIMIT 1"
    db.execute(
        f"DELETE FROM outbox WHERE id < ({oldest_kept}) AND +status != ?", (instant(now - _KEPT), Status.WAITING)
    )
