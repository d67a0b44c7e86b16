"""Which plans need an approval, and what was approved. Files only show this, since no commit may grant it."""

import sqlite3

from mustered.model.frozen import frozen
from mustered.store.state.records import Table


@frozen
class Clearance:
    issue_id: str | None = None
    """The plan in which the task may start. Without one it waits, wherever it is put."""
    scope: str | None = None
    """What was approved. Without one, the task needed no approval."""


@frozen
class ChangeRequest:
    by: str
    planner: str | None
    asked: str
    version: str


@frozen
class Asking:
    approver: str
    since: str
    steps_taken: int = 0


@frozen
class Showing:
    """What one person has read of a plan."""

    scopes: tuple[str, ...] = ()
    """Of the tasks that `plan show` last gave them."""
    versions: tuple[str, ...] = ()
    """Oldest first. Each follows from the one before by an edit of their own."""


WAITS = Clearance()
FLAGS = Table("plan first", bool)
"""By an issue's id or a board's key. False where a person has turned it off."""
CLEARANCES = Table("plan clearance", Clearance)
"""By a task's id."""
CHANGE_REQUESTS = Table("plan change request", ChangeRequest)
ASKINGS = Table("plan asking", Asking)
"""By an issue's id, as the change requests are."""
SHOWINGS = Table("plan showing", Showing)
"""By an issue's id and a person's, with a space between."""


def end_round(db: sqlite3.Connection, issue_id: str) -> None:
    CHANGE_REQUESTS.delete(db, issue_id)
    ASKINGS.delete(db, issue_id)


def forget(db: sqlite3.Connection, item_id: str) -> None:
    end_round(db, item_id)
    CLEARANCES.delete(db, item_id)
    forget_showings(db, item_id)


def forget_showings(db: sqlite3.Connection, issue_id: str) -> None:
    for key in SHOWINGS.keys(db):
        if key.startswith(f"{issue_id} "):
            SHOWINGS.delete(db, key)
