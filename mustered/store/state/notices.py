"""Messages to one member, kept in the server's state until they are read."""

import sqlite3
from collections.abc import Iterable
from datetime import datetime
from enum import StrEnum

from mustered.model.frozen import frozen
from mustered.model.members import Member
from mustered.model.times import stamp
from mustered.store.conditions import NOTHING, Condition, among, having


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
_LISTED = "FROM notices WHERE member_id = ? AND read = ? AND kind NOT IN (?, ?)"
_GONE = "gone "
"""Starts the key of a notice that was withdrawn unread."""
_MOST_JUDGED = 500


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
    if db.execute("SELECT 1 FROM notices WHERE member_id = ? AND key = ?", (member.id, _GONE + once)).fetchone():
        # Its cause is back. So is the notice, and the phone is spared a second message.
        again = "UPDATE notices SET key = ?, text = ?, created = ?, read = 0 WHERE member_id = ? AND key = ?"
        db.execute(again, (once, text, stamp(now), member.id, _GONE + once))
        return
    query = "INSERT OR IGNORE INTO notices (member_id, key, kind, text, item_id, page, created, relayed)"
    row = (member.id, once, kind, text, item_id, page, stamp(now), not relay)
    db.execute(f"{query} VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)


def last_id(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT coalesce(max(id), 0) FROM notices").fetchone()[0])


def unread(db: sqlite3.Connection, member: Member, limit: int, but: Condition = NOTHING) -> list[Notice]:
    """Newest first. A limit of 0 gives them all."""
    return _latest(db, member, limit, but, read=False)


def already_read(db: sqlite3.Connection, member: Member, limit: int) -> list[Notice]:
    return _latest(db, member, limit, NOTHING, read=True)


def count(db: sqlite3.Connection, member: Member, but: Condition = NOTHING, *, read: bool) -> int:
    query = f"SELECT count(*) {_LISTED} AND {(~but).sql}"
    return int(db.execute(query, (member.id, read, *ASKING, *but.params)).fetchone()[0])


def calling_to(item_ids: Iterable[str]) -> Condition:
    """Those that only say that one of these items waits for the member."""
    kinds = having(kind=(NoticeKind.ASSIGNMENT, NoticeKind.REVIEW, NoticeKind.REMINDER))
    return (kinds | keyed("review *")) & among("item_id", item_ids)


def keyed(*patterns: str) -> Condition:
    """The alerts whose `once` matches one of these globs."""
    return having(kind=NoticeKind.ALERT) & Condition(" OR ".join("key GLOB ?" for _ in patterns) or "0", patterns)


def mark_read(db: sqlite3.Connection, member: Member, up_to: int | None, only: int | None = None) -> None:
    query = f"{_MARK_READ} AND member_id = ? AND id <= coalesce(?, id) AND id = coalesce(?, id) AND kind NOT IN (?, ?)"
    db.execute(query, (member.id, up_to, only, *ASKING))


def withdraw(db: sqlite3.Connection, item_id: str, *kinds: NoticeKind) -> None:
    """What they said of the item no longer holds, so they count as read."""
    db.executemany(f"{_MARK_READ} AND item_id = ? AND kind = ?", [(item_id, kind) for kind in kinds])


def unread_with_a_cause(db: sqlite3.Connection) -> list[tuple[str, Notice]]:
    """The latest that may stop being true with no change to an item, newest first, each with its member's id."""
    kinds = (NoticeKind.ALERT, NoticeKind.PROBLEM, NoticeKind.APPROVAL, NoticeKind.REVIEW, NoticeKind.ASSIGNMENT)
    query = (
        "SELECT * FROM notices INDEXED BY notices_unread WHERE read = 0 "
        "AND (kind IN (?, ?, ?, ?) OR (kind = ? AND item_id IS NULL)) ORDER BY id DESC LIMIT ?"
    )
    return [(row["member_id"], _notice(row)) for row in db.execute(query, (*kinds, _MOST_JUDGED))]


def withdraw_one(db: sqlite3.Connection, notice: Notice) -> None:
    """It counts as read, until it is told again."""
    query = "UPDATE OR IGNORE notices SET read = 1, key = ? WHERE id = ? AND read = 0 AND created = ?"
    db.execute(query, (_GONE + notice.key, notice.id, notice.created))


def unrelayed(db: sqlite3.Connection) -> dict[str, list[Notice]]:
    """Oldest first, by member id."""
    found: dict[str, list[Notice]] = {}
    for row in db.execute("SELECT * FROM notices WHERE NOT relayed ORDER BY id"):
        found.setdefault(row["member_id"], []).append(_notice(row))
    return found


def mark_relayed(db: sqlite3.Connection, ids: Iterable[int]) -> None:
    db.executemany("UPDATE notices SET relayed = 1 WHERE id = ?", [(notice_id,) for notice_id in ids])


def _latest(db: sqlite3.Connection, member: Member, limit: int, but: Condition, *, read: bool) -> list[Notice]:
    query = f"SELECT * {_LISTED} AND {(~but).sql} ORDER BY id DESC LIMIT ?"
    return [_notice(row) for row in db.execute(query, (member.id, read, *ASKING, *but.params, limit or -1))]


def _notice(row: sqlite3.Row) -> Notice:
    plain = {name: row[name] for name in ("id", "key", "text", "item_id", "page", "created")}
    return Notice(**plain, kind=NoticeKind(row["kind"]), read=bool(row["read"]))
