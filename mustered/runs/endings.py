"""How runs end, and what becomes of the work when one ends badly. Each function expects a transaction on the state."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import timedelta
from itertools import takewhile

from mustered.model.routines import routine_in
from mustered.model.runs import Failure, Run, RunFailed, RunStatus
from mustered.model.times import instant
from mustered.model.words import counted
from mustered.runs import (
    connection_pauses,
    ending_files,
    limits,
    missed_words,
    provider_waits,
    queue,
    refusals,
    wait_time,
)
from mustered.store import disk_refusals
from mustered.store.session import Session
from mustered.store.state import agent_connections, runs
from mustered.store.state.runs import Said
from mustered.tracker.sync import leadership
from mustered.tracker.team import alerts

_TIME_TO_REPORT = timedelta(minutes=2)
_TIME_TO_REACH = timedelta(minutes=10)
_TRIES_COUNTED = 50
_FAILURES = (RunStatus.FAILED, RunStatus.RELEASED)


def end(session: Session, run: Run, status: RunStatus, note: str | None = None) -> Run:
    if note and run.started:
        runs.record(session.state, run.id, instant(session.now), Said.NOTE, note)
    if run.abilities.starts_a_program and not leadership.is_dispatching(session.workspace):
        from mustered.machines import run_cleanup  # Only this case pays for importing psutil.

        run_cleanup.clear(session.workspace, lambda run_id: run_id == run.id)
    provider_waits.end(session, run.id)
    wait_time.forget(session, run.id)
    missed_words.pass_on(session, run, status)
    if run.errand and not run.reply and status in (RunStatus.COMPLETED, RunStatus.OUT_OF_STEPS):
        # Models often say their piece, and then call end_run with nothing.
        run = replace(run, reply=runs.last_message(session.state, run.id))
    return runs.save(session.state, replace(run, status=status, ended=instant(session.now), note=note))


def finish(session: Session, run: Run) -> Run:
    """The agent is through with its item."""
    if run.abilities.is_hosted:
        expires = min(soon := instant(session.now + _TIME_TO_REPORT), run.expires or soon)
        return runs.save(session.state, replace(run, finished=instant(session.now), expires=expires))
    if was_thwarted(session, run):
        blame_the_disk(session, run, is_full=limits.is_disk_full(session.workspace))
        return runs.get(session.state, run.id) or run
    return end(session, run, RunStatus.COMPLETED)


def was_thwarted(session: Session, run: Run) -> bool:
    """An agent that cannot write to its item gives up, and may even end its run in good order."""
    return bool(run.item_id) and disk_refusals.includes(session.workspace, run) and queue.is_wanted(session, run)


def blame_the_disk(session: Session, run: Run, *, is_full: bool) -> None:
    """Only a full disk holds the next run. Any other fault of it counts as a failure, so that the tries end."""
    run, note = replace(run, finished=None), "The server's disk was full or failing."
    if is_full:
        interrupt(session, run, note)
    else:
        fail(session, run, RunFailed(Failure.ERROR, note))


def halt(session: Session, run: Run, note: str) -> None:
    """Interrupt a run from outside, unless it has just ended by itself."""
    if run.handed_over or not _awaits_its_record(session, run):
        interrupt(session, run, note)


def interrupt(session: Session, run: Run, note: str) -> None:
    """Stop a run through no fault of its own. Its work goes first when runs start again."""
    if run.finished:
        end(session, run, RunStatus.COMPLETED)
    else:
        _requeue(session, end(session, run, RunStatus.INTERRUPTED, note))


def fail(session: Session, run: Run, error: RunFailed, status: RunStatus = RunStatus.FAILED) -> None:
    failure, connection = error.failure, agent_connections.of_run(session.state, run)
    is_refusal = failure is not Failure.ERROR
    is_passed_on = is_refusal and not run.is_test and connection_pauses.another_for(session, run)
    if (failure.is_passing and not run.is_test) or is_passed_on:
        status = RunStatus.INTERRUPTED
    if is_refusal and not (run.tokens or run.cost or run.steps or run.finished):
        run = replace(run, tokens=0, cost=0.0)
    note = refusals.in_words(run.provider, error) if run.provider else str(error)
    run = end(session, run, RunStatus.COMPLETED if run.finished else status, note)
    if run.is_test:
        return
    in_a_row = _failures_in_a_row(session, run)
    pauses = is_refusal or in_a_row >= limits.limits(session).failures_in_a_row
    can_wait = routine_in(run.errand) and failure in (Failure.CREDITS, Failure.SUBSCRIPTION)
    if run.item_id or can_wait or failure.is_passing or is_passed_on:
        _requeue(session, run, wait=timedelta(seconds=0 if pauses else 30 * in_a_row))
    if pauses and connection:
        refusals.pause_after(session, run, connection, error, _refusals_in_a_row(session, run))


def expire(session: Session, *, as_host: bool = False) -> None:
    """End the runs whose time is up, or whose item or agent is gone."""
    for run in runs.find(session.state, RunStatus.RUNNING):
        if not queue.agent_of(session, run) or (run.item_id and not queue.item_of(session, run)):
            end(session, run, RunStatus.CANCELLED, "Its item or its agent was deleted.")
        elif run.handed_over and not run.reached and run.handed_over <= instant(session.now - _TIME_TO_REACH):
            where = run.abilities.way_back
            note = f"The run did not reach Mustered within 10 minutes. Check {where}, and the server's public URL."
            fail(session, run, RunFailed(Failure.ERROR, note), RunStatus.RELEASED)
        elif wait_time.is_overdue(session, run) and (as_host or not _has_a_host(session, run)):
            _time_out(session, run)


def _awaits_its_record(session: Session, run: Run) -> bool:
    """It has ended by itself, and the server records how as soon as it can."""
    return ending_files.read(session.workspace, run.id) is not None


def _has_a_host(session: Session, run: Run) -> bool:
    """The host alone knows whether it ended in time, while a full disk kept that from being recorded."""
    return run.abilities.is_hosted and leadership.is_dispatching(session.workspace)


def drop_unwanted(session: Session) -> None:
    for run in runs.find(session.state, *queue.WAITING):
        if not queue.is_wanted(session, run):
            note = "Its agent was removed." if run.errand else "The item no longer calls for it."
            end(session, run, RunStatus.CANCELLED, note)


def _time_out(session: Session, run: Run) -> None:
    if _awaits_its_record(session, run):
        return
    if run.finished:
        end(session, run, RunStatus.COMPLETED)
        return
    note = (
        f"{run.agent}'s run on {run.subject} was stopped after {counted(limits.limits(session).run_minutes, 'minute')}"
    )
    run = end(session, run, RunStatus.EXPIRED, note)
    if run.item_id and _requeue(session, run, hold=note):
        text = f"{note}, and waits for you to let it go on."
        alerts.alert(session, queue.people_for(session, run), text, once=f"expired {run.id}", item_id=run.item_id)


def _requeue(session: Session, cut_off: Run, *, wait: timedelta = timedelta(), hold: str | None = None) -> bool:
    """The new run keeps the old one's place in the queue."""
    if cut_off.finished or cut_off.is_test or not queue.is_wanted(session, cut_off):
        return False
    agent, item = queue.agent_of(session, cut_off), queue.item_of(session, cut_off)
    assert agent
    run = queue.waiting_run(session, cut_off.agent_id, cut_off.item_id) if item else None
    run = run or replace(queue.new_run(session, agent, item), chain=cut_off.chain)
    run = replace(
        run,
        reasons=queue.gathered(cut_off.reasons, run.reasons),
        queued=cut_off.queued,
        not_before=max(run.not_before, instant(session.now + wait)),
        resumes=cut_off.id,
        errand=cut_off.errand,
        prompt=cut_off.prompt,
        sandboxed=cut_off.sandboxed,
        round=cut_off.round,
    )
    runs.save(session.state, replace(run, status=RunStatus.HELD, note=hold) if hold else run)
    return True


def _failures_in_a_row(session: Session, run: Run) -> int:
    latest = _last_ended(session, run, *_FAILURES, RunStatus.COMPLETED)
    return _tries(takewhile(lambda other: other.status in _FAILURES, latest))


def _refusals_in_a_row(session: Session, run: Run) -> int:
    return _tries(takewhile(lambda other: other.was_refused, _last_ended(session, run)))


def _last_ended(session: Session, run: Run, *statuses: RunStatus) -> list[Run]:
    """Those on the same connection."""
    most = _TRIES_COUNTED * runs.parallel(session.state, run.agent_id)
    latest = runs.last_started(session.state, run.agent_id, most, *statuses)
    ended = (other for other in latest if other.ended and other.fallback == run.fallback)
    return sorted(ended, key=lambda other: other.ended or "", reverse=True)


def _tries(ended: Iterable[Run]) -> int:
    """Runs that were under way together met the same fault, and count as one try."""
    tries: list[Run] = []
    for run in ended:
        if not (tries and tries[-1].overlaps(run)):
            tries.append(run)
    return len(tries)
