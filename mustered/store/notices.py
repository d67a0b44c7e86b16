"""Messages to one member, kept in the server's state until they are read."""

import sqlite3
from collections.abc import Iterable
from datetime import datetime
from enum import StrEnum

from mustered.model.frozen import frozen
from mustered.model.members import Member
from mustered.model.times import stamp


class NoticeKind(StrEnum):
    MENTION = "mention"
    PROBLEM = "problem"
    ALERT = "alert"
    ASSIGNMENT = "assignment"
    REVIEW = "review"
    REMINDER = "reminder"
    QUESTION = "question"
    APPROVAL = "approval"


ASKING = (NoticeKind.QUESTION, NoticeKind.APPROVAL)
"""The inbox lists the question or the approval itself, so these notices are only for Telegram and Slack."""
_MARK_READ = "UPDATE notices SET read = 1 WHERE read = 0"


@frozen
class Notice:
    id: int
    kind: NoticeKind
    key: str
    text: str
    item_id: str | None
    page: str | None
    created: str
    read: bool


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
    relay: bool = True,
) -> None:
    """A member is told once for each value of `once`. `page` is the path that it links to, if not its item's."""
    # Even an ignored insert writes the next id, and every write wakes the chores, the dispatcher and open pages.
    if db.execute("SELECT 1 FROM notices WHERE member_id = ? AND key = ?", (member.id, once)).fetchone():
        return
    query = "INSERT OR IGNORE INTO notices (member_id, key, kind, text, item_id, page, created, relayed)"
    row = (member.id, once, kind, text, item_id, page, stamp(now), not relay)
    db.execute(f"{query} VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)


def last_id(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT coalesce(max(id), 0) FROM notices").fetchone()[0])


def unread(db: sqlite3.Connection, member: Member) -> list[Notice]:
    return _latest(db, member, read=False)


def already_read(db: sqlite3.Connection, member: Member) -> list[Notice]:
    return _latest(db, member, read=True)


def mark_read(db: sqlite3.Connection, member: Member, up_to: int | None) -> None:
    query = f"{_MARK_READ} AND member_id = ? AND id <= coalesce(?, id) AND kind NOT IN (?, ?)"
    db.execute(query, (member.id, up_to, *ASKING))


def withdraw(db: sqlite3.Connection, item_id: str, *kinds: NoticeKind) -> None:
    """What they said of the item no longer holds, so they count as read."""
    db.executemany(f"{_MARK_READ} AND item_id = ? AND kind = ?", [(item_id, kind) for kind in kinds])


def unrelayed(db: sqlite3.Connection) -> dict[str, list[Notice]]:
    """Oldest first, by member id."""
    found: dict[str, list[Notice]] = {}
    for row in db.execute("SELECT * FROM notices WHERE NOT relayed ORDER BY id"):
        found.setdefault(row["member_id"], []).append(_notice(row))
    return found


def mark_relayed(db: sqlite3.Connection, ids: Iterable[int]) -> None:
    db.executemany("UPDATE notices SET relayed = 1 WHERE id = ?", [(notice_id,) for notice_id in ids])


def _latest(db: sqlite3.Connection, member: Member, *, read: bool) -> list[Notice]:
    query = "SELECT * FROM notices WHERE member_id = ? AND read = ? AND kind NOT IN (?, ?) ORDER BY id DESC LIMIT 50"
    return [_notice(row) for row in db.execute(query, (member.id, read, *ASKING))]


def _notice(row: sqlite3.Row) -> Notice:
    plain = {name: row[name] for name in ("id", "key", "text", "item_id", "page", "created")}
    return Notice(**plain, kind=NoticeKind(row["kind"]), read=bool(row["read"]))
