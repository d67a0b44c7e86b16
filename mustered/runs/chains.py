"""Which run a wake-up follows from. The breaker counts the runs in a chain, which begins with a change by a person."""

from mustered.model.changes import Entry
from mustered.model.members import Member
from mustered.model.runs import Run, Why
from mustered.rules.wakeups import Wakeup
from mustered.store.session import Session
from mustered.store.state import runs


def run_behind(session: Session, author: Member, cause: Entry) -> Run | None:
    """What an agent does between runs, or in one that it did not name, follows from the one that it started last."""
    db = session.state
    return runs.acted_in(db, author.id, cause.run) or next(iter(runs.last_started(db, author.id)), None)


def last_run_on_what_closed(session: Session, wakeup: Wakeup, cause: Entry) -> Run | None:
    """The breaker counts on through a task that Mustered closes, as if its reviewer had closed it."""
    closed = {change.item_id for change in cause.changes if change.item_id and change.field == "status"}
    found = (runs.find(session.state, item_id=each, newest=True) for each in sorted(closed - {wakeup.item.id}))
    return next((run for of_item in found for run in of_item if run.started), None)


def begins_one(session: Session, wakeup: Wakeup) -> bool:
    """A person filed the item, and only its blockers have kept it from starting. That holds once for each item."""
    filer = session.view.members.get(wakeup.item.created_by or "")
    is_a_persons = not filer.is_agent if filer else wakeup.item.is_imported
    return wakeup.why is Why.UNBLOCKED and is_a_persons and not runs.any_started_on(session.state, wakeup.item.id)
