"""The leader's chore of firing slots. Each is recorded first, and after a sleep only the latest fires."""

import logging
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

from mustered.automation import schedule_list
from mustered.automation.schedules import due_times
from mustered.automation.schedules.due_times import TIMERS, Timer
from mustered.automation.schedules.timed import Skipped, Timed
from mustered.model.errors import Busy, MusteredError
from mustered.model.frozen import frozen
from mustered.model.times import stamp
from mustered.store.disk.sqlite import atomic, savepoint
from mustered.store.index import recurring_tasks
from mustered.store.session import DAEMON, Session
from mustered.store.state import slots
from mustered.store.state.records import Table
from mustered.store.state.slots import Outcome, Slot
from mustered.store.workspace import Workspace
from mustered.tracker.sync import leadership
from mustered.tracker.team import alerts

log = logging.getLogger("mustered")

_SKIPS_BEFORE_TELLING = 3
_RETRY = timedelta(seconds=15)
_OFFLINE_BEFORE_TELLING = timedelta(minutes=10)


@frozen
class _Doubt:
    """The remote has not confirmed that this clone leads."""

    since: str
    asked: str


_DOUBT = Table("scheduler", _Doubt)


def chore(workspace: Workspace) -> float:
    now = workspace.clock()
    due = Session.run(workspace, DAEMON, partial(_look, confirmed=None))
    if due <= now:
        if not Session.run(workspace, DAEMON, _confirm_lead):
            return _RETRY.total_seconds()
        due = Session.run(workspace, DAEMON, partial(_look, confirmed=now))
    return (due - now).total_seconds()


def _look(session: Session, confirmed: datetime | None) -> datetime:
    """Fire the slots up to when the lead was `confirmed`. Returns when to look again."""
    if leadership.other_leader(session):
        return session.now + due_times.LOOK
    db, everything = session.state, {timed.key: timed for timed in schedule_list.everything(session)}
    running = due_times.align(session, everything)
    if confirmed is None:
        for key, slot in slots.firing(db).items():
            if key in running:
                _fire(session, everything[key], slot)
            else:
                slots.conclude(db, key, Outcome.MISSED, note="it was paused or removed while it fired")
    else:
        for key in sorted(key for key in running if running[key].is_due(confirmed)):
            _advance(session, everything[key], confirmed)
        running = TIMERS.all(db)
    dues = [datetime.fromisoformat(timer.due) for timer in running.values() if timer.due]
    return min([*dues, session.now + (_RETRY if slots.firing(db) else due_times.LOOK)])


def waits_since(session: Session) -> str | None:
    """Since when slots wait for the remote to confirm the lead."""
    return doubt.since if (doubt := _DOUBT.get(session.state, "doubt")) else None


def _confirm_lead(session: Session) -> bool:
    """A clone that cannot ask waits, since another may have taken over. Syncing first brings in a teammate's pause."""
    from mustered.tracker.sync import sync

    db, now = session.state, session.now
    doubt = _DOUBT.get(db, "doubt")
    if doubt and stamp(now - _RETRY) < doubt.asked <= stamp(now):
        return False
    with suppress(MusteredError):
        if sync.is_enabled(session.workspace):
            sync.run(session.workspace)
    try:
        leadership.confirm_lead(session, "a slot came up")
    except MusteredError as error:
        since = doubt.since if doubt else stamp(now)
        _DOUBT.put(db, "doubt", _Doubt(since, stamp(now)))
        if since <= stamp(now - _OFFLINE_BEFORE_TELLING):
            text = f"Schedules wait until the remote confirms that this server leads: {error.message}."
            alerts.alert(session, alerts.operators(session), text, once=f"schedules wait {since}")
        return False
    _DOUBT.delete(db, "doubt")
    return True


def _advance(session: Session, timed: Timed, now: datetime) -> None:
    db = session.state
    with atomic(db):
        timer = _timer(session, timed)
        TIMERS.put(db, timed.key, timer.moved_to(now))
        if not (passed := timer.passed(now)):  # The zone's rules have changed since the slot was worked out.
            return
        latest, *earlier = passed
        slots.conclude(db, timed.key, Outcome.MISSED, note="the repository stayed busy until the next slot")
        why = "the server was not running, or could not reach its remote"
        due_times.miss(session, timed.key, timer, earlier, why)
        is_new = slots.record(db, timed.key, Slot(stamp(latest), Outcome.FIRING))
        if is_new and not timed.commits:
            _fire(session, timed, latest)
    if is_new and timed.commits:
        _fire(session, timed, latest)


def _fire(session: Session, timed: Timed, slot: datetime) -> None:
    """Whatever goes wrong here stops no other schedule."""
    try:
        if timed.path and (problem := recurring_tasks.problem_of(session.view, timed.path)):
            raise MusteredError(problem)
        made = timed.fire(session, slot) if timed.commits else _fire_or_roll_back(session, timed, slot)
    except Skipped as skip:
        _skipped(session, timed, slot, skip)
    except Exception as error:
        if not isinstance(error, MusteredError):
            log.exception("%s failed", timed.key)
        if not (timed.commits and isinstance(error, Busy)):
            _failed(session, timed, slot, str(error))
    else:
        with atomic(session.state):
            slots.conclude(session.state, timed.key, Outcome.FIRED, made=made)
            TIMERS.put(session.state, timed.key, replace(_timer(session, timed), skips=0, trouble=None))


def _fire_or_roll_back(session: Session, timed: Timed, slot: datetime) -> str | None:
    with savepoint(session.state, "fire") as undo:
        try:
            return timed.fire(session, slot)
        except Skipped:
            raise
        except Exception:
            undo()
            raise


def _skipped(session: Session, timed: Timed, slot: datetime, skip: Skipped) -> None:
    with atomic(session.state):
        timer = _timer(session, timed)
        slots.conclude(session.state, timed.key, Outcome.SKIPPED, note=str(skip))
        TIMERS.put(session.state, timed.key, replace(timer, skips=timer.skips + 1, trouble=None))
        if timer.skips + 1 == _SKIPS_BEFORE_TELLING:
            text = f"“{timed.title}” was skipped {_SKIPS_BEFORE_TELLING} times in a row: {skip}."
            people = list(skip.people) or alerts.owners(session)
            alerts.alert(session, people, text, once=f"{timed.key} {stamp(slot)}", item_id=skip.item_id)


def _failed(session: Session, timed: Timed, slot: datetime, why: str) -> None:
    with atomic(session.state):
        timer = _timer(session, timed)
        slots.conclude(session.state, timed.key, Outcome.MISSED, note=why)
        TIMERS.put(session.state, timed.key, replace(timer, trouble=why))
        if why != timer.trouble:
            text = f"“{timed.title}” missed its slot: {why}."
            named = [m for m in session.view.members.values() if m.handle in timed.notify and not m.is_agent]
            people = [*named, *alerts.owners(session)]
            alerts.alert(session, people, text, once=f"{timed.key} {stamp(slot)}", page=timed.link)


def _timer(session: Session, timed: Timed) -> Timer:
    timer = TIMERS.get(session.state, timed.key)
    assert timer, timed.key
    return timer
