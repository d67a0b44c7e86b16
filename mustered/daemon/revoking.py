"""What a removed member loses for good, even when their file comes back."""

import sqlite3

from mustered.actions import invitations
from mustered.integrations import links
from mustered.store import credentials, first_operator, removals
from mustered.store.database import atomic, get_meta, set_meta
from mustered.store.history import History
from mustered.store.records import CONNECTIONS, OPERATORS
from mustered.store.session import Session


def revoke_removed(session: Session, history: History) -> None:
    """Every installation does this for its own state."""
    db, head = session.state, session.view.head
    checked = get_meta(db, removals.CHECKED)
    if checked == head:
        return
    removed = removals.between(history, checked, head)
    with atomic(db):
        if removed:
            _revoke(db, removed)
        credentials.revoke_all_but(db, session.view.members.values())
        set_meta(db, removals.CHECKED, head)


def _revoke(db: sqlite3.Connection, member_ids: set[str]) -> None:
    invitations.forget_members(db, member_ids)
    credentials.revoke_members(db, member_ids)
    links.remove_members(db, member_ids)
    for member_id in member_ids:
        CONNECTIONS.delete(db, member_id)
        if OPERATORS.get(db, member_id):
            OPERATORS.delete(db, member_id)
            first_operator.rule_out(db)
