"""What a job returned or raised, and the ending that it gives its run."""

from typing import Any

from mustered.machines.machine import WorkerLost
from mustered.model.connections import Pause
from mustered.model.frozen import frozen
from mustered.model.runs import Failure, Run, RunFailed, RunStatus
from mustered.model.times import instant
from mustered.model.words import counted
from mustered.runs import connection_pauses, endings, plain_questions, queue
from mustered.runs.job import OutOfSteps, OverBudget, Unsaved
from mustered.store.disk.sqlite import atomic
from mustered.store.session import DAEMON, Caller, Session
from mustered.store.state import agent_connections, chat_threads, runs
from mustered.store.state.records import PAUSES
from mustered.store.state.runs import Said
from mustered.store.transaction import Transaction
from mustered.store.workspace import Workspace
from mustered.tracker.items import comments, edits
from mustered.tracker.team import alerts

_OUTCOMES: tuple[type[Exception], ...] = (RunFailed, OutOfSteps, OverBudget, WorkerLost)


@frozen
class Ending:
    run_id: str
    outcome: Exception | None
    unsaved: Unsaved
    on_bad_disk: bool
    is_thwarted: bool
    """The disk refused its agent's last write."""

    def to_json(self) -> dict[str, Any]:
        outcome = self.outcome
        details = (outcome.failure, outcome.wait_seconds) if isinstance(outcome, RunFailed) else ()
        kind = next((kind.__name__ for kind in _OUTCOMES if isinstance(outcome, kind)), None)
        return vars(self) | {"outcome": kind and (kind, str(outcome), *details), "unsaved": vars(self.unsaved)}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Ending":
        outcome: Exception | None = None
        match saved["outcome"]:
            case [_, message, failure, wait_seconds]:
                outcome = RunFailed(Failure(failure), message, wait_seconds)
            case [name, message]:
                outcome = next(kind for kind in _OUTCOMES if kind.__name__ == name)(message)
        return cls(saved["run_id"], outcome, Unsaved(**saved["unsaved"]), saved["on_bad_disk"], saved["is_thwarted"])

    def still_running(self, session: Session) -> Run | None:
        return next(iter(runs.find(session.state, RunStatus.RUNNING, id=self.run_id)), None)


def conclude(workspace: Workspace, ending: Ending) -> None:
    run, outcome = Session.run(workspace, DAEMON, ending.still_running), ending.outcome
    try:
        if run and run.item_id and not run.finished and isinstance(outcome, OutOfSteps):
            Transaction.run(
                workspace, Caller(run.agent, run.agent_id, run_id=run.id), lambda tx: _say_out_of_steps(tx, run)
            )
        if run and run.item_id and run.abilities.is_hosted and outcome is None:
            plain_questions.follow_up(workspace, run)
        if run and not run.is_test and isinstance(outcome, RunFailed) and outcome.failure is Failure.CREDITS:
            _ask_for_credits(workspace, run, outcome)
    finally:
        Session.run(workspace, DAEMON, lambda session: record(session, ending))


def record(session: Session, ending: Ending) -> None:
    """A run that was ended from outside meanwhile keeps that ending."""
    with atomic(db := session.state):
        if not (run := ending.still_running(session)):
            return
        if values := ending.unsaved.values:
            runs.update(db, run.id, **values)
            run = runs.get(db, run.id) or run
        if lost := ending.unsaved.lost_lines:
            note = f"The server could not write for a while, so this transcript lacks {lost:,} of its lines."
            runs.record(db, run.id, instant(session.now), Said.NOTE, note)
        has_broken = isinstance(ending.outcome, RunFailed) and ending.outcome.failure is Failure.ERROR
        is_cut_off = ending.on_bad_disk and has_broken and not (run.finished or run.is_test)
        is_thwarted = ending.is_thwarted and run.item_id and not run.handed_over and queue.is_wanted(session, run)
        if is_cut_off or is_thwarted:
            endings.blame_the_disk(session, run, is_full=ending.on_bad_disk)
        else:
            _settle(session, run, ending.outcome)


def _settle(session: Session, run: Run, outcome: Exception | None) -> None:
    if isinstance(outcome, RunFailed):
        endings.fail(session, run, RunFailed(outcome.failure, session.mask(str(outcome)), outcome.wait_seconds))
    elif isinstance(outcome, OutOfSteps) and not run.finished:
        endings.end(session, run, RunStatus.OUT_OF_STEPS, "It used all of its steps.")
    elif isinstance(outcome, OverBudget | WorkerLost):
        endings.interrupt(session, run, f"It was stopped: {outcome}.")
    elif run.abilities.is_hosted and run.is_test and not run.reached:
        endings.end(session, run, RunStatus.FAILED, "The agent ran, but never reached Mustered.")
    elif run.abilities.is_hosted:
        endings.end(session, run, RunStatus.COMPLETED)


def _say_out_of_steps(tx: Transaction, run: Run) -> None:
    for item in tx.view.matching(run.item_id):
        text = f"I used up this run's {counted(run.steps, 'step')} before I finished. Comment here, and I will go on."
        comments.add_comment(tx, item, run.agent, text)
        tx.say(item.ref, "comment")


def _ask_for_credits(workspace: Workspace, run: Run, error: RunFailed) -> None:
    """One task for each provider, however many agents use it. They all wait until it is closed."""

    def file(tx: Transaction) -> None:
        connection, item = agent_connections.of_run(tx.state, run), queue.item_of(tx, run)
        board = tx.view.board(item.board) if item else next(iter(tx.view.boards.values()), None)
        if not (board and connection):
            return
        name, key = connection.source, connection_pauses.key(Failure.CREDITS, run.agent_id, connection)
        if connection_pauses.in_force(tx, key):
            return
        payer = next(iter(alerts.operators(tx)), None)
        fields = {
            "status": board.start.id,
            "assignee": payer.handle if payer else None,
            "priority": "urgent",
            "type": "issue",
        }
        cause = tx.mask(chat_threads.public_cause(run, error))
        text = f"{run.agent} cannot go on with {name}. Add credits, then move this to {board.done.name}.\n\n> {cause}"
        task = edits.file_item(tx, board, f"Top up the credits of {name}", fields, text)
        tx.commit()
        reason = f"{name} is out of credits, and waits for {task.ref}"
        PAUSES.put(tx.state, key, Pause(reason, item_id=task.id, failure=Failure.CREDITS))

    Transaction.run(workspace, DAEMON, file)
