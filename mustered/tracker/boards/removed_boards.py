"""What the state holds under a board's key stays with that board.

It rests while the board is gone, and is there again if the removal is undone. A new board with the key gets none of it.
A board has no id that a commit could not copy, so history tells the two apart."""

import re
import sqlite3
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from mustered.files import paths
from mustered.model.forges import PullState
from mustered.model.frozen import frozen
from mustered.store.disk.sqlite import get_meta, redoable, set_meta
from mustered.store.session import Session
from mustered.store.state import records, repositories, slots
from mustered.store.state.records import CONNECTORS, Table
from mustered.store.state.repositories import MISSING, REPOSITORIES
from mustered.tracker.sync.leadership import CURSOR
from mustered.tracker.team import alerts

if TYPE_CHECKING:
    import pygit2

    from mustered.store.git.objects import Objects

_CHECKED = "boards checked"
_REMOVED = Table("removed board", str)
"""The last commit that held each board which is gone."""
_ISSUE_SYNCS = Table("github-issues", object)
_BY_BOARD = (REPOSITORIES, _REMOVED, _ISSUE_SYNCS, Table("github-issues-look", object))
_UNDOING = re.compile(r"^(Undoes: |This reverts commit )", re.MULTILINE)


@frozen
class _News:
    commits: "list[pygit2.Commit]"
    since: str | None
    head: str
    settled: str | None = None
    """Up to this commit, a board that was added again is not judged."""


def catch_up(session: Session) -> None:
    """Call this before reading or writing what belongs to a board. A run starts only after a pass, which has."""
    db, workspace = session.state, session.workspace.on(session.workspace.main_branch(session.view.settings))
    if workspace.is_read_only or get_meta(db, _CHECKED) == workspace.head():
        return
    has_no_news = False
    try:
        with redoable(db):
            head, changes = workspace.head(), db.total_changes
            if keys := _keys(db):
                from mustered.store.git.objects import Objects

                objects = Objects(workspace.git_dir)
                news = _news(objects, db, head)
                for key in keys:
                    _follow(session, objects, key, news)
            has_no_news = db.total_changes == changes
            set_meta(db, _CHECKED, head)
    except sqlite3.OperationalError:
        if not has_no_news:  # Otherwise a full disk stops no read.
            raise


def _keys(db: sqlite3.Connection) -> set[str]:
    of_slots = {key.removeprefix("recurring:").partition("/")[0] for key in slots.keys(db, "recurring:")}
    of_connectors = {connector.board for connector in CONNECTORS.all(db).values() if connector.board}
    return of_slots.union(of_connectors, *(table.keys(db) for table in _BY_BOARD))


def _news(objects: "Objects", db: sqlite3.Connection, head: str) -> _News:
    if (checked := get_meta(db, _CHECKED)) is None:
        # Any board may be gone already. One that was there at the daemon's last pass keeps what it has.
        cursor = get_meta(db, CURSOR)
        return _News(objects.commits(head), None, head, cursor if cursor and objects.has(cursor) else None)
    if not objects.has(checked):
        return _News([], None, head)
    # A rebased copy of a commit that was dealt with is no news.
    dealt_with = {(commit.author.time, commit.raw_message) for commit in objects.commits(checked, head)}
    commits = [c for c in objects.commits(head, checked) if (c.author.time, c.raw_message) not in dealt_with]
    return _News(commits, checked, head)


def _follow(session: Session, objects: "Objects", key: str, news: _News) -> None:
    db, path = session.state, paths.board(key)
    last = known = _REMOVED.get(db, key)
    for commit in news.commits:
        own = str(commit.id)
        holders = [parent for parent in objects.parents(own) if objects.blob(parent, path)]
        if not objects.blob(own, path):
            last = holders[0] if holders else last
        elif last is not None and not holders:
            is_settled = news.settled and objects.is_ancestor(own, news.settled)
            if not (is_settled or _is_back(objects, key, last, commit)):
                _forget(session, key, own)
                return
            last = None
    if not objects.blob(news.head, path):
        if (last := last or news.since or "") != known:
            _REMOVED.put(db, key, last)
    elif known is not None:
        _REMOVED.delete(db, key)


def _is_back(objects: "Objects", key: str, last: str, commit: "pygit2.Commit") -> bool:
    """It was undone or reverted, or the board has items that it had before."""
    path, back = paths.board(key), str(commit.id)
    was = objects.blob(last, path) if last and objects.has(last) else None
    if _UNDOING.search(commit.message) and was in (None, objects.blob(back, path)):
        return True

    def items(of: str | None) -> set[str]:
        places = (paths.classify(delta.path) for delta in objects.diff(None, of, f"boards/{key}"))
        return {place.key for place in places if place and place.kind is paths.Kind.ITEM}

    return was is not None and not items(last).isdisjoint(items(back))


def _forget(session: Session, key: str, commit: str) -> None:
    """Clones and the mirror stay, as after detaching: they may hold unpushed work, and go by item and by address."""
    db, repository = session.state, REPOSITORIES.get(session.state, key)
    lost = ["repository"] if repository else []
    lost += ["sync with GitHub's issues"] * (key in _ISSUE_SYNCS.keys(db))
    for table in (*_BY_BOARD, MISSING):
        table.delete(db, key)
    if repository and all(other.id != repository.id for other in REPOSITORIES.all(db).values()):
        for pull in (pull for pull in repositories.open_pulls(db, repository.id) if not pull.url):
            repositories.save_pull(db, replace(pull, state=PullState.CLOSED))
    records.delete_kinds(db, lambda kind: fnmatchcase(kind, f"github-issues-* {key} *"))
    for connector in (each for each in CONNECTORS.all(db).values() if each.board == key):
        CONNECTORS.delete(db, connector.name)
        lost.append(f"connector {connector.name}")
    slots.forget(db, f"recurring:{key}/")
    if lost:
        text = f"{key} is a new board, so it did not get what the removed {key} had: its {', its '.join(lost)}."
        alerts.alert(session, alerts.operators(session), text, once=f"new board {key} {commit}")
