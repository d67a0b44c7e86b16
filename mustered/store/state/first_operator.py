"""One person becomes an operator unasked, and only where there has never been one."""

import sqlite3

from mustered.model.members import Member
from mustered.store.state.records import OPERATORS

NOBODY = "removed"


def appoint(db: sqlite3.Connection, person: Member) -> None:
    if person.id and not OPERATORS.keys(db):
        OPERATORS.put(db, person.id, person.handle)


def rule_out(db: sqlite3.Connection) -> None:
    """After an operator was taken away. A row stays, or a commit could empty the table and so choose the next one."""
    if not OPERATORS.keys(db):
        OPERATORS.put(db, NOBODY, "")
