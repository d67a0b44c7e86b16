"""Messages to one member, kept in the server's state until they are read."""

import sqlite3
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from mustered.model.members import Member
from mustered.model.times import stamp


class NoticeKind(StrEnum):
    MENTION = "mention"
    PROBLEM = "problem"
    ALERT = "alert"


@dataclass(frozen=True)
class Notice:
    id: int
    kind: NoticeKind
    text: str
    item_id: str | None
    created: str


def tell(
    db: sqlite3.Connection,
    member: Member,
    kind: NoticeKind,
    text: str,
    now: datetime,
    *,
    once: str,
    item_id: str | None = None,
    page: str | None = None,
) -> None:
    """A member is told once for each value of `once`. `page` is the path that it links to, if not its item's."""
    query = "INSERT OR IGNORE INTO notices (member_id, key, kind, text, item_id, page, created)"
    db.execute(f"{query} VALUES (?, ?, ?, ?, ?, ?, ?)", (member.id, once, kind, text, item_id, page, stamp(now)))


def last_id(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT coalesce(max(id), 0) FROM notices").fetchone()[0])


def unread(db: sqlite3.Connection, member: Member) -> list[Notice]:
    return _latest(db, member, read=False)


def already_read(db: sqlite3.Connection, member: Member) -> list[Notice]:
    return _latest(db, member, read=True)


def _latest(db: sqlite3.Connection, member: Member, *, read: bool) -> list[Notice]:
    query = "SELECT id, kind, text, item_id, created FROM notices WHERE member_id = ? AND read = ? ORDER BY id DESC"
    return [Notice(row[0], NoticeKind(row[1]), *row[2:]) for row in db.execute(f"{query} LIMIT 50", (member.id, read))]


def mark_read(db: sqlite3.Connection, member: Member, up_to: int | None) -> None:
    db.execute("UPDATE notices SET read = 1 WHERE member_id = ? AND id <= coalesce(?, id)", (member.id, up_to))
