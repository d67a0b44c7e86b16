"""What each commit on the board did to the few facts that insights need. As disposable as the other indexes.

The timeline's index will not do: it dates a pull request's changes by when they were written, not when they arrived.
"""

import json
import sqlite3
import time
from pathlib import Path

from mustered.model.frozen import frozen
from mustered.store.disk.locks import locked, read_text
from mustered.store.disk.sqlite import atomic, get_meta, open_cache, set_meta
from mustered.store.index import index
from mustered.store.session import Session

_SCHEMA = """
CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT);
CREATE TABLE commits (id TEXT PRIMARY KEY, time INTEGER, parents TEXT, facts TEXT);
CREATE INDEX commits_time ON commits (time)
"""
_SLICE_SECONDS = 1
"""What is read in that time is kept, so a reading that is cut off goes on from there."""


@frozen
class Commit:
    time: int
    parents: list[str]
    """Those that were the board too. A pull request's branch was not."""
    facts: str
    """A `facts.Facts` as JSON."""


@frozen
class Ledger:
    """Two that are equal hold the same history."""

    path: Path
    head: str
    shallow: str
    branch: str
    horizon: int
    """No commit can be later than this."""

    def commits(self) -> dict[str, Commit]:
        with open_cache(self.path, _SCHEMA) as db:
            return {row[0]: Commit(row[1], row[2].split(), row[3]) for row in db.execute("SELECT * FROM commits")}


def current(session: Session) -> Ledger:
    with open_cache(_path(session), _SCHEMA) as db:
        while not _is_whole(db, session):
            _read_on(db, session, wait=True)
        latest: int = db.execute("SELECT max(time) FROM commits").fetchone()[0]
    return Ledger(_path(session), session.view.head, *_basis(session), min(latest, int(session.now.timestamp())))


def progress(session: Session) -> int | None:
    """Reads on for a moment, unless another is doing so. Returns how many commits are read, or None once all are."""
    with open_cache(_path(session), _SCHEMA) as db:
        if not _is_whole(db, session):
            _read_on(db, session, wait=False)
        return None if _is_whole(db, session) else db.execute("SELECT count(*) FROM commits").fetchone()[0]


def _path(session: Session) -> Path:
    return index.cache_path(session.workspace, "insights")


def _basis(session: Session) -> tuple[str, str]:
    workspace = session.workspace
    return read_text(workspace.git_dir / "shallow") or "", workspace.main_branch(session.view.settings)


def _is_whole(db: sqlite3.Connection, session: Session) -> bool:
    """In this order, since a slice can end between two of the queries."""
    is_begun = get_meta(db, "basis") == repr(_basis(session)) and _has(db, session.view.head)
    return is_begun and not get_meta(db, "waiting")


def _has(db: sqlite3.Connection, commit: str) -> bool:
    return db.execute("SELECT 1 FROM commits WHERE id = ?", (commit,)).fetchone() is not None


def _read_on(db: sqlite3.Connection, session: Session, *, wait: bool) -> None:
    with locked(session.workspace.caches / "insights.lock", wait=wait) as is_ours:
        if is_ours:
            with atomic(db):
                _read_slice(db, session)


def _read_slice(db: sqlite3.Connection, session: Session) -> None:
    from mustered.insights.facts import Reader
    from mustered.store.git.objects import Objects

    basis, objects = _basis(session), Objects(session.workspace.git_dir)
    waiting = (get_meta(db, "waiting") or "").split()
    # History can be rewritten and pruned between two slices.
    if get_meta(db, "basis") != repr(basis) or not all(commit in objects.repo for commit in waiting):
        db.execute("DELETE FROM commits")
        set_meta(db, "basis", repr(basis))
        waiting = []
    waiting.append(session.view.head)
    reader, deadline = Reader(objects, basis[1]), time.monotonic() + _SLICE_SECONDS
    while waiting:
        if not _has(db, commit := waiting.pop()):
            when, parents, facts = reader.read(commit)
            db.execute("INSERT INTO commits VALUES (?, ?, ?, ?)", (commit, when, " ".join(parents), json.dumps(facts)))
            waiting += parents
            if time.monotonic() >= deadline:
                break
    set_meta(db, "waiting", " ".join(commit for commit in waiting if not _has(db, commit)))
