"""The one durable run queue. Each function expects to run inside a transaction on the state."""

from dataclasses import replace
from datetime import datetime, timedelta

from mustered.model.boards import Stage
from mustered.model.changes import Actor
from mustered.model.items import Item
from mustered.model.members import Member
from mustered.model.names import new_id
from mustered.model.runs import Run, RunStatus, Trigger, Why
from mustered.model.times import stamp
from mustered.rules.wakeups import Wakeup, can_wake
from mustered.store import runs
from mustered.store.session import Session

RUN_LENGTH = timedelta(minutes=45)
WAITING = (RunStatus.QUEUED, RunStatus.HELD)
_REASONS_KEPT = 50


def instant(moment: datetime) -> str:
    return stamp(moment, "milliseconds")


def enqueue(session: Session, wakeup: Wakeup, by: Actor | None, *, held: bool = False) -> Run:
    """Changes to one item gather in its waiting run. A run that has started takes no more, so none is missed."""
    db, now = session.state, instant(session.now)
    agent, item = wakeup.agent, wakeup.item
    run = next(iter(runs.find(db, *WAITING, agent_id=agent.id, item_id=item.id)), None)
    if run is None:
        status = RunStatus.HELD if held else RunStatus.QUEUED
        run = Run(f"r{new_id(7)}", status, agent.id, agent.handle, item.id, item.ref, (), queued=now, not_before=now)
    elif not held:
        run = replace(run, status=RunStatus.QUEUED)
    reasons = tuple(dict.fromkeys((*run.reasons, Trigger(wakeup.why, wakeup.text))))
    # The briefing lists every change from history, so only plain changes are safe to drop here.
    older = tuple(reason for reason in reasons[:-_REASONS_KEPT] if reason.why is not Why.CHANGED)[-_REASONS_KEPT:]
    run = replace(run, reasons=older + reasons[-_REASONS_KEPT:])

    author = session.view.members.get(by.name) if by and by.is_agent else None
    if author and (theirs := runs.running(db, author.id)):
        run = replace(run, after_run=theirs.id)
    elif not (by and by.is_agent):
        run = replace(run, not_before=instant(session.now + timedelta(seconds=session.view.settings.quiet_period)))
    return runs.save(db, run)


def lease(session: Session, agent: Member, client: str) -> Run | None:
    """The agent's oldest run that is due. Asking again gives the same run, in case the reply was lost."""
    db = session.state
    expire(session)
    if current := runs.running(db, agent.id):
        return current if current.session == client else None
    for run in runs.find(db, RunStatus.QUEUED, agent_id=agent.id):
        if run.not_before <= instant(session.now) and not waits_for(session, run):
            started = replace(
                run,
                status=RunStatus.RUNNING,
                started=instant(session.now),
                expires=instant(session.now + RUN_LENGTH),
                session=client,
                briefed_from=session.view.head,
            )
            return runs.save(db, started)
    return None


def waits_for(session: Session, run: Run) -> Run | None:
    """The other agent's run that has to end first."""
    return next(iter(runs.find(session.state, RunStatus.RUNNING, id=run.after_run)), None) if run.after_run else None


def item_of(session: Session, run: Run) -> Item | None:
    return next(iter(session.view.matching(run.item_id)), None)


def drop_unwanted(session: Session) -> None:
    for run in runs.find(session.state, *WAITING):
        if not _is_wanted(session, run):
            end(session, run, RunStatus.CANCELLED)


def was_taken_away(session: Session, run: Run) -> bool:
    item = item_of(session, run)
    by_mention = all(reason.why is Why.MENTIONED for reason in run.reasons)
    return item is None or (
        not by_mention and (item.assignee != run.agent or item.stage in (Stage.DONE, Stage.BACKLOG))
    )


def _is_wanted(session: Session, run: Run) -> bool:
    """Whether the item still calls for this agent. Whatever makes it do so again is itself a wake-up."""
    item, agent = item_of(session, run), _agent_of(session, run)
    mentioned = any(reason.why is Why.MENTIONED for reason in run.reasons)
    return bool(item and agent and can_wake(session.view, agent, item, mentioned=mentioned))


def end(session: Session, run: Run, status: RunStatus, reply: str | None = None) -> Run:
    return runs.save(session.state, replace(run, status=status, ended=instant(session.now), reply=reply))


def expire(session: Session) -> None:
    for run in runs.find(session.state, RunStatus.RUNNING):
        if not (item_of(session, run) and _agent_of(session, run)):
            end(session, run, RunStatus.CANCELLED)
        elif run.expires and run.expires <= instant(session.now):
            end(session, run, RunStatus.EXPIRED)


def _agent_of(session: Session, run: Run) -> Member | None:
    return next((member for member in session.view.members.values() if member.id == run.agent_id), None)
