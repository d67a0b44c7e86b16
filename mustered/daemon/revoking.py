"""What a removed member loses for good, even when their file comes back."""

import sqlite3

from mustered.actions import invitations
from mustered.integrations import links
from mustered.store import credentials
from mustered.store.database import atomic, get_meta, set_meta
from mustered.store.history import History
from mustered.store.records import CONNECTIONS, OPERATORS
from mustered.store.session import Session

_CHECKED = "removals checked"


def revoke_removed(session: Session, history: History) -> None:
    """Each commit is looked at, since the file may be back already. Every installation does this for its own state."""
    db, objects, head = session.state, history.objects, session.view.head
    checked = get_meta(db, _CHECKED)
    if checked == head:
        return
    steps = []
    if checked and objects.has(checked):
        commits = [str(commit.id) for commit in objects.commits(head, checked)]
        steps = [(checked, head), *((parent, commit) for commit in commits for parent in objects.parents(commit)[:1])]
    removed = {member_id for before, after in steps for member_id in _removed(history, before, after)}
    with atomic(db):
        if removed:
            _revoke(db, removed)
        credentials.revoke_all_but(db, session.view.members.values())
        set_meta(db, _CHECKED, head)


def _revoke(db: sqlite3.Connection, member_ids: set[str]) -> None:
    invitations.forget_members(db, member_ids)
    credentials.revoke_members(db, member_ids)
    links.remove_members(db, member_ids)
    for member_id in member_ids:
        CONNECTIONS.delete(db, member_id)
        if handle := OPERATORS.get(db, member_id):
            # A row stays, or a commit could empty the table, and so have the server choose a first operator anew.
            OPERATORS.put(db, f"removed {member_id}", handle)
            OPERATORS.delete(db, member_id)


def _removed(history: History, before: str, after: str) -> set[str]:
    """A renamed file or a mistyped id removes nobody."""
    if history.team(before) is history.team(after):
        return set()
    left = {name for member in history.team(after) for name in (member.id, member.handle)}
    return {member.id for member in history.team(before) if not left & {member.id, member.handle}}
