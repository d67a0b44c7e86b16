"""API keys, sign-in links and browser sessions. Only their digests are kept."""

import hashlib
import json
import secrets
import sqlite3
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from enum import StrEnum

from mustered.model.errors import Refused, Unauthenticated
from mustered.model.frozen import frozen
from mustered.model.members import Member
from mustered.model.names import new_id
from mustered.model.runs import Run, RunStatus
from mustered.model.times import instant, stamp
from mustered.store.disk.sqlite import atomic
from mustered.store.state import runs


class Kind(StrEnum):
    """The value is the secret's prefix."""

    KEY = "tsk"
    LINK = "link"
    INVITATION = "inv"
    RESET = "rst"
    BROWSER = "web"


ONE_TIME = (Kind.LINK, Kind.INVITATION, Kind.RESET)
LIFETIMES = {
    Kind.INVITATION: timedelta(days=7),
    Kind.RESET: timedelta(days=7),
    Kind.LINK: timedelta(hours=24),
    Kind.BROWSER: timedelta(days=30),
}
_RENEWED_AFTER = timedelta(days=1)
_LONGEST_RUN = timedelta(days=10)
_LAST_WORDS = timedelta(minutes=2)
_AMONG = "IN (SELECT value FROM json_each(?1))"
_VALID = "digest = ? AND kind = ? AND (expires IS NULL OR expires > ?)"
_NOT_ORPHANED = "(run_id IS NULL OR name = '' OR EXISTS (SELECT 1 FROM credentials WHERE id = own.name))"
_NAMED = "kind = ? AND member_id = ? AND name = ?"
_NOUNS = {
    Kind.KEY: "key",
    Kind.LINK: "sign-in link",
    Kind.INVITATION: "invitation",
    Kind.RESET: "reset link",
    Kind.BROWSER: "sign-in",
}
_REFUSALS = {
    Kind.KEY: ("this key is not valid", "make one with: mustered key create HANDLE"),
    Kind.LINK: ("this sign-in link was used already, or has expired", None),
    Kind.INVITATION: ("this invitation was used already, or has expired", "ask an admin for a new link"),
    Kind.RESET: ("this reset link was used already, was cancelled, or has expired", "ask an admin for a new one"),
    Kind.BROWSER: ("you are not signed in", None),
}


@frozen
class Key:
    id: str
    member_id: str
    handle: str
    name: str
    created: str


@frozen
class Proof:
    """Whom a valid secret lets in."""

    id: str
    member_id: str
    handle: str
    run_id: str | None


def issue(db: sqlite3.Connection, kind: Kind, member: Member, now: datetime, name: str = "") -> tuple[str, str]:
    """The secret, which cannot be had again, and its id."""
    if not member.id:
        raise Refused(f"{member.handle} has no id yet", hint="run: mustered check --fix")
    secret, key_id = f"{kind}_{secrets.token_urlsafe(32)}", new_id(8)
    expires = stamp(now + LIFETIMES[kind]) if kind in LIFETIMES else None
    db.execute("DELETE FROM credentials WHERE expires <= ?", (stamp(now),))
    row = (key_id, digest(secret), kind, member.id, member.handle, name, stamp(now), expires)
    db.execute("INSERT INTO credentials VALUES (?, ?, ?, ?, ?, ?, ?, ?, NULL)", row)
    return secret, key_id


def issue_for_run(db: sqlite3.Connection, agent: Member, run: Run, now: datetime, pulled_with: str = "") -> str:
    """A key that lasts as long as its run, and no longer than the key that the run was `pulled_with`."""
    with atomic(db):
        secret, key_id = issue(db, Kind.KEY, agent, now, pulled_with)
        db.execute(
            "UPDATE credentials SET run_id = ?, expires = ? WHERE id = ?", (run.id, stamp(now + _LONGEST_RUN), key_id)
        )
    return secret


def authenticate(db: sqlite3.Connection, kind: Kind, secret: str, now: datetime) -> Proof:
    """One that works once is used up by this."""
    params = (digest(secret), kind, stamp(now))
    if kind in ONE_TIME:
        found = _revoke(db, _VALID, *params)
    else:
        query = f"SELECT id, handle, member_id, run_id FROM credentials AS own WHERE {_VALID} AND {_NOT_ORPHANED}"
        found = db.execute(query, params).fetchall()
    for row in found:
        if row["run_id"]:
            check_run(db, row["run_id"], now)
        return Proof(row["id"], row["member_id"], row["handle"], row["run_id"])
    raise Unauthenticated(*_REFUSALS[kind])


def renew_sign_in(db: sqlite3.Connection, secret: str, now: datetime) -> bool:
    """Starts its lifetime again, once a day at most. Returns whether it did."""
    expires = now + LIFETIMES[Kind.BROWSER]
    query = "SELECT id FROM credentials WHERE digest = ? AND expires < ?"
    if due := db.execute(query, (digest(secret), stamp(expires - _RENEWED_AFTER))).fetchone():
        with suppress(sqlite3.OperationalError):  # On a full disk, a later page renews it.
            db.execute("UPDATE credentials SET expires = ? WHERE id = ?", (stamp(expires), due[0]))
            return True
    return False


def holder_of(db: sqlite3.Connection, kind: Kind, secret: str, now: datetime) -> str | None:
    """The id of the member whom it would let in. This uses nothing up."""
    row = db.execute(f"SELECT member_id FROM credentials WHERE {_VALID}", (digest(secret), kind, stamp(now))).fetchone()
    return row[0] if row else None


def check_run(db: sqlite3.Connection, run_id: str, now: datetime) -> None:
    """An agent that has moved its item gets a moment for a last comment. Any other ending is final at once."""
    run = runs.get(db, run_id)
    # Bounded both ways, or a clock that is set back would bring the token to life again.
    just_ended = run and instant(now - _LAST_WORDS) < (run.ended or "") < instant(now + _LAST_WORDS)
    just_completed = run and just_ended and run.status is RunStatus.COMPLETED
    if not (run and (just_completed or run.status is RunStatus.RUNNING)):
        raise Unauthenticated("this token's run has ended", hint="stop; another run starts if there is more to do")
    if not run.reached:
        with suppress(sqlite3.OperationalError):  # On a full disk, a later request notes it.
            runs.update(db, run_id, reached=instant(now))


def keys(db: sqlite3.Connection) -> list[Key]:
    where = "kind = ? AND run_id IS NULL"
    query = f"SELECT id, member_id, handle, name, created FROM credentials WHERE {where} ORDER BY created, id"
    return [Key(*row) for row in db.execute(query, (Kind.KEY,))]


def holds(db: sqlite3.Connection, kind: Kind, member: Member, now: datetime) -> bool:
    return bool(held(db, kind, member, now))


def held(db: sqlite3.Connection, kind: Kind, member: Member, now: datetime) -> list[str]:
    """Their digests."""
    query = "SELECT digest FROM credentials WHERE kind = ? AND member_id = ? AND (expires IS NULL OR expires > ?)"
    return [row[0] for row in db.execute(query, (kind, member.id, stamp(now)))]


def count_named(db: sqlite3.Connection, kind: Kind, member_id: str, name: str, now: datetime) -> int:
    query = f"SELECT count(*) FROM credentials WHERE {_NAMED} AND expires > ?"
    return int(db.execute(query, (kind, member_id, name, stamp(now))).fetchone()[0])


def revoke_named(db: sqlite3.Connection, kind: Kind, member_id: str, name: str) -> None:
    _revoke(db, _NAMED, kind, member_id, name)


def revoke(db: sqlite3.Connection, key_id: str) -> None:
    _revoke(db, "id = ?", key_id)


def revoke_ids(db: sqlite3.Connection, ids: Iterable[str]) -> list[str]:
    """Returns the kind of each that was there."""
    return [_NOUNS[row["kind"]] for row in _revoke(db, f"id {_AMONG}", json.dumps(list(ids)))]


def revoke_kind(db: sqlite3.Connection, kind: Kind, member: Member) -> None:
    _revoke(db, "kind = ? AND member_id = ?", kind, member.id)


def sign_out_others(db: sqlite3.Connection, member: Member, kept_id: str | None) -> None:
    _revoke(db, "kind IN (?, ?) AND member_id = ? AND id IS NOT ?", Kind.BROWSER, Kind.LINK, member.id, kept_id)


def sign_out(db: sqlite3.Connection, secret: str) -> None:
    revoke_digest(db, digest(secret))


def revoke_digest(db: sqlite3.Connection, of_secret: str) -> None:
    _revoke(db, "digest = ?", of_secret)


def revoke_members(db: sqlite3.Connection, member_ids: Iterable[str]) -> None:
    _revoke(db, f"member_id {_AMONG}", json.dumps(list(member_ids)))


def revoke_all_but(db: sqlite3.Connection, members: Iterable[Member]) -> None:
    """So that bringing a member's file back does not bring their keys back. A mistyped id only suspends them."""
    known = json.dumps([name for member in members for name in (member.id, member.handle)])
    _revoke(db, f"member_id NOT {_AMONG} AND handle NOT {_AMONG}", known)


def _revoke(db: sqlite3.Connection, where: str, *params: object) -> list[sqlite3.Row]:
    """A run's token is not noted, since it ends with its run."""
    with atomic(db):
        db.execute(
            f"INSERT OR IGNORE INTO revocations SELECT id FROM credentials WHERE {where} AND run_id IS NULL", params
        )
        return db.execute(f"DELETE FROM credentials WHERE {where} RETURNING *", params).fetchall()


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
