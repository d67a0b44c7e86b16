"""What each commit on the board did to the few facts that insights need. As disposable as the other indexes.

The timeline's index will not do: it dates a pull request's changes by when they were written, not when they arrived.
"""

import json
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from mustered.store import index
from mustered.store.database import atomic, get_meta, open_cache, set_meta
from mustered.store.disk import read_text
from mustered.store.session import Session

_SCHEMA = """
CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT);
CREATE TABLE commits (id TEXT PRIMARY KEY, time INTEGER, parents TEXT, facts TEXT);
CREATE INDEX commits_time ON commits (time)
"""


@dataclass(frozen=True)
class Commit:
    time: int
    parents: list[str]
    """Those that were the board too. A pull request's branch was not."""
    facts: str
    """A `facts.Facts` as JSON."""


@dataclass(frozen=True)
class Ledger:
    """Two that are equal hold the same history."""

    path: Path
    head: str
    shallow: str
    branch: str
    horizon: int
    """No commit can be later than this."""

    def commits(self) -> dict[str, Commit]:
        with closing(open_cache(self.path, _SCHEMA)) as db:
            return {row[0]: Commit(row[1], row[2].split(), row[3]) for row in db.execute("SELECT * FROM commits")}


def current(session: Session) -> Ledger:
    workspace, head = session.workspace, session.view.head
    path, shallow = index.cache_path(workspace, "insights"), read_text(workspace.git_dir / "shallow") or ""
    branch = workspace.main_branch(session.view.settings)
    with closing(open_cache(path, _SCHEMA)) as db, atomic(db):
        if get_meta(db, "basis") != (basis := f"{branch} {shallow}"):
            db.execute("DELETE FROM commits")
            set_meta(db, "basis", basis)
        if not _has(db, head):
            _add(db, session, branch)
        latest: int = db.execute("SELECT max(time) FROM commits").fetchone()[0]
    return Ledger(path, head, shallow, branch, min(latest, int(session.now.timestamp())))


def _has(db: sqlite3.Connection, commit: str) -> bool:
    return db.execute("SELECT 1 FROM commits WHERE id = ?", (commit,)).fetchone() is not None


def _add(db: sqlite3.Connection, session: Session, branch: str) -> None:
    from mustered.insights.facts import Reader
    from mustered.store.objects import Objects

    reader, waiting = Reader(Objects(session.workspace.git_dir), branch), [session.view.head]
    while waiting:
        if not _has(db, commit := waiting.pop()):
            time, parents, facts = reader.read(commit)
            db.execute("INSERT INTO commits VALUES (?, ?, ?, ?)", (commit, time, " ".join(parents), json.dumps(facts)))
            waiting += parents
