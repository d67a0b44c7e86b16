"""Noticing that shared history was rewritten, as when someone purges a secret, so that sync does not undo that."""

import json
import sqlite3
from itertools import takewhile

from mustered.store.disk.locks import read_text
from mustered.store.disk.sqlite import get_meta, set_meta
from mustered.store.git.objects import Objects

_SHARED = "sync shared"
"""The newest commit that this clone and its remote both had."""
_DROPPED = "sync dropped"
"""The commits that the remote once had, and has lost."""


def note_shared(db: sqlite3.Connection, commit: str) -> None:
    if get_meta(db, _SHARED) != commit:
        set_meta(db, _SHARED, commit)


def knows_shared(db: sqlite3.Connection) -> bool:
    return get_meta(db, _SHARED) is not None


def note_fetch(db: sqlite3.Connection, objects: Objects, tracking_ref: str, before: str | None, tip: str) -> None:
    """`before` is where the tracking ref stood. A person's own fetches and pushes show only in its log."""
    shared = get_meta(db, _SHARED)
    earlier = {shared, before}
    if before != shared:
        entries = takewhile(lambda entry: str(entry.oid_new) != shared, objects.repo.references[tracking_ref].log())
        earlier |= {str(entry.oid_old) for entry in entries}
    walker = objects.repo.walk(None)
    for commit in earlier:
        if commit and objects.has(commit) and not _is_behind_a_gap(objects, commit, tip):
            walker.push(commit)
    walker.hide(tip)
    known = dropped(db)
    if lost := {str(commit.id) for commit in walker} - known:
        set_meta(db, _DROPPED, json.dumps(sorted(known | lost)))


def _is_behind_a_gap(objects: Objects, commit: str, tip: str) -> bool:
    """After `git fetch --depth`, nothing here shows whether the remote still has it."""
    ends = (read_text(objects.git_dir / "shallow") or "").split()
    return any(objects.is_ancestor(end, tip) for end in ends) and not objects.merge_base(commit, tip)


def dropped(db: sqlite3.Connection) -> set[str]:
    return set(json.loads(get_meta(db, _DROPPED) or "[]"))


def dropped_in(db: sqlite3.Connection, objects: Objects, commit: str, *known: str) -> list[str]:
    """Those that `commit` would bring back to a branch which holds the `known` commits."""
    lost = dropped(db)
    return [name for each in objects.commits(commit, *known) if (name := str(each.id)) in lost] if lost else []


def taken_out_here(db: sqlite3.Connection, objects: Objects, head: str, tip: str) -> int:
    """How many of the remote's commits this clone had, and lost to a reset, an amend or a rebase."""
    shared = get_meta(db, _SHARED)
    if not shared or not objects.has(shared) or objects.is_ancestor(shared, head):
        return 0
    return len(objects.commits(tip, head)) - len(objects.commits(tip, head, shared))


def forgive(db: sqlite3.Connection, commits: list[str]) -> None:
    """A person chose to have them back."""
    set_meta(db, _DROPPED, json.dumps(sorted(dropped(db).difference(commits))))
