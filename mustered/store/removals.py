"""Who was removed from the team since the daemon last looked. Their file may be back already."""

import sqlite3
from functools import lru_cache
from pathlib import Path

from mustered.model.errors import Unauthenticated
from mustered.store import credentials, state
from mustered.store.database import get_meta
from mustered.store.history import History
from mustered.store.objects import Objects
from mustered.store.session import REMOVED, Caller
from mustered.store.workspace import Workspace

CHECKED = "removals checked"
"""The commit up to which the daemon has revoked what removed members had."""


def authenticate(workspace: Workspace, kind: credentials.Kind, secret: str) -> Caller:
    """Also refuses what the daemon's next pass will revoke."""
    with state.opened(workspace) as db:
        pending = _pending(workspace, db)  # First, or a pass between the two steps would hide the removal from both.
        caller = credentials.authenticate(db, kind, secret, workspace.clock())
    if caller.member_id in pending:
        raise Unauthenticated(REMOVED)
    return caller


def _pending(workspace: Workspace, db: sqlite3.Connection) -> set[str]:
    checked, head = get_meta(db, CHECKED), workspace.head()
    if checked in (None, head):
        return set()
    return _remembered(workspace.git_dir, checked, head)


@lru_cache(maxsize=16)
def _remembered(git_dir: Path, checked: str, head: str) -> set[str]:
    return between(History(Objects(git_dir)), checked, head)


def between(history: History, checked: str | None, head: str) -> set[str]:
    """Their ids. Each commit is looked at."""
    objects = history.objects
    if not (checked and objects.has(checked)):
        return set()
    commits = [str(commit.id) for commit in objects.commits(head, checked)]
    steps = [(checked, head), *((parent, commit) for commit in commits for parent in objects.parents(commit)[:1])]
    return {member_id for before, after in steps for member_id in _removed(history, before, after)}


def _removed(history: History, before: str, after: str) -> set[str]:
    """A renamed file or a mistyped id removes nobody."""
    if history.team(before) is history.team(after):
        return set()
    left = {name for member in history.team(after) for name in (member.id, member.handle)}
    return {member.id for member in history.team(before) if not left & {member.id, member.handle}}
