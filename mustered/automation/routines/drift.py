"""A routine's results over time, and what changed between its last pass and the failure that followed."""

from collections.abc import Sequence
from itertools import pairwise

from mustered.automation.routines import routine_alerts, routine_state
from mustered.files.paths import ORGANIZATION
from mustered.model.changes import Entry, Topic
from mustered.model.frozen import frozen
from mustered.model.routines import Routine, errand_of
from mustered.model.runs import Receipt, Run, RunStatus
from mustered.runs import queue
from mustered.store.conditions import Condition, blank, having
from mustered.store.git import diffs
from mustered.store.index import receipts, timeline
from mustered.store.index.routines import path_of
from mustered.store.session import Session
from mustered.store.state import runs
from mustered.store.state.runs import VERDICTS
from mustered.tracker.items.item_search import RunRecord, record_of

RUNS_SHOWN = 60
_NO_RESULT = (RunStatus.CANCELLED, RunStatus.INTERRUPTED)
_TOLD_TO_NO_AGENT = ("schedule", "paused", "notify")
_DIFF_LINES = 60


@frozen
class Suspect:
    """A committed change to something that the agent is told."""

    commit: str
    time: str
    actor: str
    topic: Topic
    subject: str
    text: str
    diff: str | None


@frozen
class Drift:
    last_pass: RunRecord
    first_failure: RunRecord
    recovered: bool
    switches: Sequence[str]
    """How the two runs differ in agent, runtime and model. A connection is in no commit."""
    commits: Sequence[Suspect] | None
    """None where this clone lacks that stretch of history."""


def results(session: Session, routine: Routine) -> list[Receipt]:
    """Oldest first, from the receipts and from the runs that have none. A goal has one result for all its rounds."""
    db, errand, most = session.state, errand_of(routine.name), RUNS_SHOWN * (routine.rounds if routine.goal else 1)
    with receipts.current(session.workspace, session.view) as index:
        found = {receipt.id: receipt for receipt in receipts.latest(index, having(errand=errand), most)}
    for run in runs.of_errand(db, errand, most):
        if verdict := VERDICTS.get(db, run.id):
            found[run.id] = Receipt.of(run, verdict)
    since = routine_state.last_removed(session, routine.name) if found else ""
    own = (receipt for receipt in found.values() if receipt.started > since and receipt.outcome not in _NO_RESULT)
    ended = sorted(own, key=lambda receipt: receipt.started)
    if routine.goal and ended:
        unended = runs.find(db, RunStatus.RUNNING, *queue.WAITING, errand=errand)
        goes_on = any((run.round or 1) > 1 for run in unended)
        last_rounds = [one for one, following in pairwise(ended) if (following.round or 1) == 1]
        ended = last_rounds + ([] if goes_on else ended[-1:])
    return ended[-RUNS_SHOWN:]


def explain(session: Session, routine: Routine, past: Sequence[Receipt]) -> Drift | None:
    turn = _latest_turn(past)
    if turn is None:
        return None
    good, bad = turn
    switches = [
        f"{name}: {getattr(good, name) or 'unknown'} → {getattr(bad, name) or 'unknown'}"
        for name in ("agent", "runtime", "model")
        if getattr(good, name) != getattr(bad, name)
    ]
    return Drift(record_of(good), record_of(bad), past[-1].passed, switches, _suspects(session, routine, good, bad))


def tell(session: Session, routine: Routine, run: Run) -> None:
    """Only the first failure after a pass is news. A goal's checks are expected to fail on the way."""
    turn = None if routine.goal else _latest_turn(results(session, routine))
    if turn and turn[1].id == run.id:
        failed = "; ".join(f"{grade.check} ({grade.reason})" for grade in turn[1].verdict.checks if not grade.passed)
        text = f"The routine {routine.name} passed its checks last time, and now fails: {failed}."
        routine_alerts.tell(session, routine.name, text, once=f"drift {run.id}")


def _latest_turn(past: Sequence[Receipt]) -> tuple[Receipt, Receipt] | None:
    return next((pair for pair in reversed(list(pairwise(past))) if pair[0].passed and not pair[1].passed), None)


def _suspects(session: Session, routine: Routine, good: Receipt, bad: Receipt) -> list[Suspect] | None:
    from mustered.store.git.board_changes import Differences
    from mustered.store.git.objects import Objects

    with timeline.current(session.workspace, session.view) as history:
        since, until = history.after(good.briefed_from or ""), history.after(bad.briefed_from or "")
        if Condition() in (since, until):
            return None
        entries = history.page(since & ~until & blank("item_id") & ~having(field="run"), 0)
    files = Differences(Objects(session.workspace.git_dir))
    then = files.content(bad.briefed_from or "", path_of(session.view, routine.name)) or routine
    told = {(Topic.ROUTINE, routine.name), (Topic.SKILL, then.skill), (Topic.GUIDELINES, ORGANIZATION)}
    return [
        _suspect(entry)
        for entry in reversed(entries)
        for change in entry.changes
        if ((change.topic, change.subject) in told and change.field not in _TOLD_TO_NO_AGENT)
        or (change.topic, change.subject, change.field) == (Topic.MEMBER, bad.agent, "description")
    ]


def _suspect(entry: Entry) -> Suspect:
    change, diff = entry.changes[0], None
    if change.field in ("prompt", "text", "description"):
        lines = diffs.unified(change.old, change.new, context=1)
        kept = ["…" if line.startswith("@@") else line for line in lines[1:]]
        diff = "\n".join(kept[:_DIFF_LINES] + ["…"] * (len(kept) > _DIFF_LINES))
    return Suspect(entry.commit, entry.time, entry.actor.name, change.topic, change.subject, change.text, diff)
