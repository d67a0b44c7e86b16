"""Chat threads, in the server's state. Each is private to the people who wrote in it."""

import sqlite3
from dataclasses import asdict, replace
from enum import StrEnum

from mustered.model.frozen import frozen
from mustered.model.members import Member
from mustered.model.runs import CHAT, Run, RunFailed
from mustered.store.json_rows import typed
from mustered.store.state import approvals, runs

_LOCKED = "locked "
"""Before a member's id among a thread's people, it keeps the thread from whoever signs in as them."""
_UNNAMED = "slack"
"""The stored format leaves this one name out of an address. Slack's ids start with a capital, and a name does not."""


@frozen
class Address:
    """A place on a chat service. `str` gives it as it is stored."""

    service: str
    where: str
    """Only that service reads this."""

    @classmethod
    def of(cls, stored: str) -> "Address":
        first, _, rest = stored.partition(" ")
        return cls(first, rest) if first[:1].islower() else cls(_UNNAMED, stored)

    def __str__(self) -> str:
        return self.where if self.service == _UNNAMED else f"{self.service} {self.where}"


class TurnStatus(StrEnum):
    WAITING = "waiting"
    """For the answer to an earlier message in its thread."""
    WORKING = "working"
    ANSWERED = "answered"
    FAILED = "failed"


@frozen
class Thread:
    id: str
    title: str
    updated: str
    place: str | None = None
    """The `Address` of its conversation on a chat service."""

    @property
    def service(self) -> str | None:
        return self.place and Address.of(self.place).service.title()


@frozen
class Turn:
    """A message with its answer. A scheduled skill's has no thread."""

    thread_id: str | None
    member_id: str
    author: str
    text: str
    sent: str
    address: str | None = None
    """The `Address` at which it was asked, which says where the answer goes."""
    status: TurnStatus = TurnStatus.WAITING
    agent: str | None = None
    chain: str | None = None
    reply: str | None = None
    note: str | None = None
    """Why it failed or is held up."""
    has_news: bool = False
    """The service has yet to be given the reply or the note."""
    number: int | None = None

    @property
    def is_open(self) -> bool:
        return self.status in (TurnStatus.WAITING, TurnStatus.WORKING)


def errand(thread_id: str) -> str:
    return CHAT + thread_id


def is_private(run: Run) -> bool:
    return run.is_chat


def may_read(db: sqlite3.Connection, member: Member | None, run: Run) -> bool:
    """Whether someone may see what was said in a run. No role opens another person's chat."""
    return not is_private(run) or bool(member and member.id in people(db, run.errand.removeprefix(CHAT)))


def asker(db: sqlite3.Connection, run: Run) -> str | None:
    """The handle of whoever wrote the message that a run answers."""
    found = _turns(db, "thread_id = ? AND chain = ?", run.errand.removeprefix(CHAT), run.chain)
    return found[0].author if found else None


def public_cause(run: Run, error: RunFailed) -> str:
    """For logs, alerts and commits. What a command or a provider says as it fails may quote the chat."""
    kind = error.failure.replace("_", " ")
    return f"{kind} (the details are in a private chat; test the connection)" if is_private(run) else str(error)


def people(db: sqlite3.Connection, thread_id: str) -> set[str]:
    return {row[0] for row in db.execute("SELECT member_id FROM thread_people WHERE thread_id = ?", (thread_id,))}


def of_person(db: sqlite3.Connection, member: Member, thread_id: str | None = None) -> list[Thread]:
    """The latest first."""
    joined = "threads JOIN thread_people ON thread_id = id WHERE member_id = ? AND id = coalesce(?, id)"
    rows = db.execute(f"SELECT threads.* FROM {joined} ORDER BY updated DESC", (member.id, thread_id))
    return [Thread(**row) for row in rows]


def at(db: sqlite3.Connection, place: str) -> Thread | None:
    return next((Thread(**row) for row in db.execute("SELECT * FROM threads WHERE place = ?", (place,))), None)


def join(db: sqlite3.Connection, thread: Thread, member: Member) -> None:
    db.execute("REPLACE INTO threads VALUES (:id, :title, :updated, :place)", asdict(thread))
    db.execute("INSERT OR IGNORE INTO thread_people VALUES (?, ?)", (thread.id, member.id))
    # Only the chat account that a locked thread is held with can write in it again.
    db.execute("DELETE FROM thread_people WHERE thread_id = ? AND member_id = ?", (thread.id, _LOCKED + member.id))


def lock(db: sqlite3.Connection, member: Member) -> None:
    db.execute("UPDATE thread_people SET member_id = ? WHERE member_id = ?", (_LOCKED + member.id, member.id))


def unlock(db: sqlite3.Connection, member: Member) -> None:
    db.execute("UPDATE thread_people SET member_id = ? WHERE member_id = ?", (member.id, _LOCKED + member.id))


def count_locked(db: sqlite3.Connection, member: Member) -> int:
    query = "SELECT count(*) FROM thread_people WHERE member_id = ?"
    return int(db.execute(query, (_LOCKED + member.id,)).fetchone()[0])


def leave(db: sqlite3.Connection, thread_id: str, member: Member) -> None:
    """When the last person has left, all that was said goes. The runs stay, since they count against the caps."""
    db.execute("DELETE FROM thread_people WHERE thread_id = ? AND member_id = ?", (thread_id, member.id))
    if not people(db, thread_id):
        db.execute("DELETE FROM threads WHERE id = ?", (thread_id,))
        db.execute("DELETE FROM turns WHERE thread_id = ?", (thread_id,))
        approvals.forget(db, runs.forget_words(db, errand(thread_id)))


def save(db: sqlite3.Connection, turn: Turn) -> Turn:
    row = asdict(turn)
    query = f"REPLACE INTO turns ({', '.join(row)}) VALUES ({', '.join(f':{name}' for name in row)})"
    return replace(turn, number=db.execute(query, row).lastrowid)


def latest_turns(db: sqlite3.Connection, thread_id: str, limit: int, before: int | None = None) -> list[Turn]:
    """Oldest first. A limit of 0 is none."""
    where = "thread_id = ? AND coalesce(number < ?, 1) ORDER BY number DESC LIMIT ?"
    return _turns(db, where, thread_id, before, limit or -1)[::-1]


def count_turns(db: sqlite3.Connection, thread_id: str) -> int:
    return int(db.execute("SELECT count(*) FROM turns WHERE thread_id = ?", (thread_id,)).fetchone()[0])


def open_turns(db: sqlite3.Connection, thread_id: str | None = None) -> list[Turn]:
    return _turns(db, "status IN ('waiting', 'working') AND (?1 IS NULL OR thread_id = ?1) ORDER BY number", thread_id)


def turns_with_news(db: sqlite3.Connection) -> list[Turn]:
    return _turns(db, "has_news ORDER BY number")


def _turns(db: sqlite3.Connection, where: str, *params: object) -> list[Turn]:
    return [typed(Turn, dict(row)) for row in db.execute(f"SELECT * FROM turns WHERE {where}", params)]
