"""The outbox's table. A row is one message: a whole text, or one part of a long one."""

import sqlite3
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from mustered.model.times import instant

_KEPT = timedelta(days=90)


class Status(StrEnum):
    WAITING = "waiting"
    SENT = "sent"
    FAILED = "failed"


@dataclass(frozen=True)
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
    created: str
    status: str
    attempts: int
    tried: str | None
    not_before: str | None
    cause: str | None
    message_id: str | None


def find(db: sqlite3.Connection, where: str, *parameters: object) -> list[Message]:
    return [Message(**row) for row in db.execute(f"SELECT * FROM outbox WHERE {where} ORDER BY id", parameters)]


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


def fail(db: sqlite3.Connection, message: Message) -> None:
    """The later parts of its text fail with it."""
    same_text = (message.service, message.address, message.key, message.part)
    where = "service = ? AND address = ? AND key = ? AND part >= ?"
    db.execute(f"UPDATE outbox SET status = ? WHERE {where}", (Status.FAILED, *same_text))


def forget_old(db: sqlite3.Connection, now: datetime) -> None:
    oldest_kept = "SELECT id FROM outbox WHERE created >= ? ORDER BY id LIMIT 1"
    db.execute(
        f"DELETE FROM outbox WHERE id < ({oldest_kept}) AND +status != ?", (instant(now - _KEPT), Status.WAITING)
    )
