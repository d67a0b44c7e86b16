"""What has failed and not been mended since: runs, and the checks and merges of pull requests."""

from datetime import timedelta
from enum import StrEnum

from mustered.code.pulls import own_checks, pull_items
from mustered.model.code import Pull
from mustered.model.forges import CheckOutcome
from mustered.model.frozen import frozen
from mustered.model.routines import routine_in
from mustered.model.runs import Run
from mustered.model.times import instant
from mustered.model.words import counted, some_of
from mustered.rules.wakeups import can_wake
from mustered.runs import queue, why_waiting
from mustered.runs.slots import Slots
from mustered.runs.why_waiting import Wait
from mustered.store.index import lists, routines
from mustered.store.session import Session
from mustered.store.state import runs
from mustered.store.state.merge_queue import APPROVALS

_REMEMBERED = timedelta(days=7)
_LOG_LINES = 12


class Failed(StrEnum):
    RUN = "run"
    CHECKS = "checks"
    MERGE = "merge"


@frozen
class FailureShape:
    kind: Failed
    ref: str | None
    title: str
    """Of its item or pull request, or else its errand."""
    cause: str
    holder: str | None
    """The run's agent, or whoever has the pull request's item now."""
    run: str | None = None
    routine: str | None = None
    ended: str | None = None
    retry: Wait | None = None
    """What a run's next try waits for. None where nothing tries again by itself."""
    pull: int | None = None
    log: str | None = None
    """The end of what a check printed."""
    may_check_again: bool = False


def last_tries(session: Session) -> dict[str, str]:
    """The ids of the runs that failed lately and that no other has followed, newest first, each with its item's."""
    found = runs.failed_last(session.state, instant(session.now - _REMEMBERED))
    still_open = {"", *lists.ids(session.view, lists.picked("id", found.values()) & lists.OPEN)}
    return {run_id: item_id for run_id, item_id in found.items() if item_id in still_open}


def unmended(session: Session, run_id: str) -> Run | None:
    """Such a run, if its work still calls for its agent. A chat and a test show their own failures."""
    if not ((run := runs.get(session.state, run_id)) and (agent := queue.agent_of(session, run))):
        return None
    if item := queue.item_of(session, run):
        return run if can_wake(session.view, agent, item) or retry_of(session, run) else None
    name = routine_in(run.errand)
    return run if run.errand and not run.is_chat and (not name or routines.defined(session.view, name)) else None


def retry_of(session: Session, run: Run) -> Run | None:
    return queue.waiting_run(session, run.agent_id, run.item_id) if run.item_id else None


def of_run(session: Session, run: Run, slots: Slots) -> FailureShape:
    item, retry = queue.item_of(session, run), retry_of(session, run)
    return FailureShape(
        Failed.RUN,
        item.ref if item else None,
        item.marked_title if item else run.subject,
        run.note or "It ended without saying why.",
        run.agent,
        run=run.id,
        routine=routine_in(run.errand),
        ended=run.ended,
        retry=why_waiting.of_run(session, retry, slots) if retry else None,
    )


def of_pull(session: Session, pull: Pull) -> FailureShape | None:
    """At its present commit. A merge that a person called off has not failed."""
    own, approval = own_checks.of(session, pull)[0], APPROVALS.get(session.state, pull.key)
    is_refused = approval and approval.head == pull.head_commit and not (approval.is_queued or approval.stopped_by)
    if failed := [check for check in (*pull.checks, *own) if check.outcome is CheckOutcome.FAILED]:
        kind, cause = Failed.CHECKS, f"{counted(len(failed), 'check')} failed: {some_of([c.name for c in failed])}"
        log = "\n".join(failed[0].summary.strip().splitlines()[-_LOG_LINES:])
    elif is_refused and approval and approval.cause:
        kind, cause, log = Failed.MERGE, f"It left the merge queue: {approval.cause.text}", ""
    else:
        return None
    item = pull_items.of(session, pull)[0]
    again = any(check in own for check in failed) and not (approval and approval.is_queued)
    about = (kind, item.ref, item.marked_title, cause, item.assignee)
    return FailureShape(*about, pull=pull.number, log=log or None, may_check_again=again)
