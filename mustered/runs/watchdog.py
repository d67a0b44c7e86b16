"""Work that an agent holds and that has stopped moving. It is nudged twice, and then a person is told."""

from dataclasses import replace
from datetime import timedelta
from itertools import takewhile

from mustered.model.boards import Stage
from mustered.model.changes import Entry
from mustered.model.items import Item
from mustered.model.members import Member
from mustered.model.runs import RunStatus, Trigger, Why
from mustered.model.times import instant
from mustered.rules.wakeups import standing_work
from mustered.runs import limits, merge_waits, queue
from mustered.store.conditions import having
from mustered.store.disk.sqlite import get_meta, set_meta
from mustered.store.session import Session
from mustered.store.state import item_activity, runs
from mustered.store.state.records import CONNECTIONS
from mustered.tracker.team import alerts

_EVERY = timedelta(minutes=2)
_STALL = timedelta(minutes=30)
_NUDGES = 2
_NUDGE = "{ref} has stalled: it has not moved for 30 minutes. Go on with it, or ask a person for what is missing."


def note_movement(session: Session, entries: list[Entry]) -> None:
    moved = {
        change.item_id for entry in entries for change in entry.changes if change.item_id and change.field != "run"
    }
    item_activity.note(session.state, moved, session.now)


def look(session: Session) -> None:
    """An agent that was never connected is left alone."""
    db, now = session.state, instant(session.now)
    if instant(session.now - _EVERY) < (get_meta(db, "watchdog") or "") <= now:
        return
    set_meta(db, "watchdog", now)
    connected = CONNECTIONS.all(db)
    for agent in session.view.members.values():
        if agent.id in connected and not limits.pause_of(session, agent.id):
            for item in session.view.items(having(assignee=agent.handle, stage=(Stage.QUEUED, Stage.WORKING))):
                if standing_work(session.view, item) and not merge_waits.reason(session, item):
                    _check(session, agent, item, pulls=connected[agent.id].abilities.pulls_work)


def _check(session: Session, agent: Member, item: Item, *, pulls: bool) -> None:
    db = session.state
    item_activity.watch(db, item.id, session.now)
    moved = item_activity.last(db, item.id)
    history = runs.find(db, agent_id=agent.id, item_id=item.id, newest=True, limit=20)
    if unended := next((run for run in history if not run.ended), None):
        # A client that has stopped asking for work cannot be nudged.
        unasked = pulls and unended.status is RunStatus.QUEUED and not runs.running(db, agent.id)
        if (
            unasked
            and unended.not_before <= instant(session.now - _STALL * (_NUDGES + 1))
            and not limits.holding(session, unended)
        ):
            _tell(session, item, f"{agent.handle} has not asked for its work on {item.ref} for 90 minutes.", unended.id)
        return
    if max([moved, *(run.ended or "" for run in history[:1])]) > instant(session.now - _STALL):
        return
    nudges = list(takewhile(lambda run: all(reason.why is Why.STALLED for reason in run.reasons), history))
    if sum(not run.resumes for run in nudges) >= _NUDGES:
        _tell(session, item, f"{item.ref} has stalled with {agent.handle}, and two nudges did not help.", nudges[0].id)
    else:
        nudge = queue.new_run(session, agent, item, Trigger(Why.STALLED, _NUDGE.format(ref=item.ref)))
        runs.save(db, replace(nudge, chain=history[0].chain) if history else nudge)


def _tell(session: Session, item: Item, text: str, run_id: str) -> None:
    alerts.alert(session, alerts.board_creator(session, item), text, once=f"stalled {run_id}", item_id=item.id)
