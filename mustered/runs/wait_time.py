"""The time that a run spends inside calls which wait for a person. It is added to the run's time limit."""

from datetime import datetime, timedelta

from mustered.model.frozen import frozen
from mustered.model.runs import Run, RunStatus
from mustered.model.times import instant
from mustered.store.disk.sqlite import atomic
from mustered.store.session import Session
from mustered.store.state import runs
from mustered.store.state.records import Table

_MOST_SECONDS = 24 * 3600.0


@frozen
class Wait:
    """One for each run, so that calls which wait side by side count once."""

    calls: int = 0
    since: str = ""
    until: str = ""
    """When the last of the calls gives up, even if its server dies and never says so."""
    earlier_seconds: float = 0.0


_WAITS = Table("wait", Wait)


def begin(session: Session, run_id: str, patience: float | None) -> None:
    _count(session, run_id, 1, instant(session.now + timedelta(seconds=patience or _MOST_SECONDS)))


def end(session: Session, run_id: str) -> None:
    _count(session, run_id, -1, "")


def forget(session: Session, run_id: str) -> None:
    _WAITS.delete(session.state, run_id)


def is_overdue(session: Session, run: Run) -> bool:
    wait = None if run.finished else _WAITS.get(session.state, run.id)
    waited = timedelta(seconds=_seconds(wait or Wait(), session.now))
    return run.expires is not None and run.expires <= instant(session.now - waited)


def _count(session: Session, run_id: str, calls: int, until: str) -> None:
    db = session.state
    with atomic(db):
        if runs.count(db, RunStatus.RUNNING, id=run_id):
            wait = _WAITS.get(db, run_id) or Wait()
            now, so_far = instant(session.now), _seconds(wait, session.now)
            _WAITS.put(db, run_id, Wait(wait.calls + calls, now, max(wait.until, until), so_far))


def _seconds(wait: Wait, now: datetime) -> float:
    if not wait.calls:
        return wait.earlier_seconds
    current = min(now, datetime.fromisoformat(wait.until)) - datetime.fromisoformat(wait.since)
    return min(wait.earlier_seconds + max(current.total_seconds(), 0), _MOST_SECONDS)
