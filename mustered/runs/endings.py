"""How runs end, and what becomes of the work when one ends badly. Each function expects a transaction on the state."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import timedelta
from itertools import takewhile

from mustered.model.connections import Pause
from mustered.model.routines import routine_in
from mustered.model.runs import Failure, Run, RunFailed, RunStatus
from mustered.model.times import instant
from mustered.model.words import counted
from mustered.runs import ending_files, limits, missed_words, queue, wait_time
from mustered.store import disk_refusals
from mustered.store.session import Session
from mustered.store.state import chat_threads, runs
from mustered.store.state.records import PAUSES
from mustered.store.state.runs import Said
from mustered.tracker.sync import leadership
from mustered.tracker.team import alerts

_TIME_TO_REPORT = timedelta(minutes=2)
_TIME_TO_REACH = timedelta(minutes=10)
_WAITS = {Failure.RATE_LIMIT: 60.0, Failure.OVERLOADED: 60.0, Failure.SUBSCRIPTION: 3600.0}
_LONGEST_WAIT_SECONDS = 8 * 24 * 3600
_LONGEST_BACK_OFF_SECONDS = 3600
_TRIES_COUNTED = 50
_FAILURES = (RunStatus.FAILED, RunStatus.RELEASED)


def end(session: Session, run: Run, status: RunStatus, note: str | None = None) -> Run:
    if note and run.started:
        runs.record(session.state, run.id, instant(session.now), Said.NOTE, note)
    if run.abilities.starts_a_program and not leadership.is_dispatching(session.workspace):
        from mustered.machines import run_cleanup  # Only this case pays for importing psutil.

        run_cleanup.clear(session.workspace, lambda run_id: run_id == run.id)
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
    if error.failure.is_passing:
        status = RunStatus.INTERRUPTED
    if error.failure is not Failure.ERROR and not (run.tokens or run.cost or run.steps or run.finished):
        run = replace(run, tokens=0, cost=0.0)
    run = end(session, run, RunStatus.COMPLETED if run.finished else status, str(error))
    if run.is_test:
        return
    in_a_row, cause = _failures_in_a_row(session, run), chat_threads.public_cause(run, error)
    can_wait = routine_in(run.errand) and error.failure in (Failure.CREDITS, Failure.SUBSCRIPTION)
    if run.item_id or can_wait or error.failure.is_passing:
        _requeue(session, run, wait=timedelta(seconds=30 * in_a_row if error.failure is Failure.ERROR else 0))
    is_hopeless = error.failure is not Failure.ERROR or in_a_row >= limits.limits(session).failures_in_a_row
    if error.failure in _WAITS:
        asked = min(max(error.wait_seconds or _WAITS[error.failure], 1), _LONGEST_WAIT_SECONDS)
        seconds = max(asked, min(asked * 2 ** (_refusals_in_a_row(session, run) - 1), _LONGEST_BACK_OFF_SECONDS))
        until = instant(session.now + timedelta(seconds=seconds))
        if error.failure.is_passing:
            pause = Pause(f"a provider's rate limit has paused all runs: {cause}", until)
            _pause(session, limits.RATE_LIMITED, pause, once=f"rate limit {session.now:%F}")
        else:
            pause = Pause(f"{run.agent}'s subscription is spent until {until[:16]}Z: {cause}", until)
            _pause(session, run.agent_id, pause, once=f"spent {run.agent_id} {session.now:%F}")
    elif is_hopeless and not limits.pause_of(session, run.agent_id):
        pause = Pause(f"{run.agent} is paused, since its runs fail: {cause}")
        _pause(session, run.agent_id, pause, once=f"failing {run.id}")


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
    most = _TRIES_COUNTED * runs.parallel(session.state, run.agent_id)
    ended = (other for other in runs.last_started(session.state, run.agent_id, most, *statuses) if other.ended)
    return sorted(ended, key=lambda other: other.ended or "", reverse=True)


def _tries(ended: Iterable[Run]) -> int:
    """Runs that were under way together met the same fault, and count as one try."""
    tries: list[Run] = []
    for run in ended:
        if not (tries and tries[-1].overlaps(run)):
            tries.append(run)
    return len(tries)


def _pause(session: Session, key: str, pause: Pause, *, once: str) -> None:
    earlier = PAUSES.get(session.state, key)
    if earlier and earlier.until and pause.until and earlier.until > pause.until:
        return  # Another run was told to wait longer.
    PAUSES.put(session.state, key, pause)
    text = pause.reason if pause.until else f"{pause.reason} (mend that, then resume)"
    alerts.alert(session, alerts.operators(session), text, once=once, page="/agents")
