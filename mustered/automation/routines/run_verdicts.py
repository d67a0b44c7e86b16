"""The chore that follows a routine's runs: it judges each one, and then moves its firing on.

A verdict is stored in one transaction with all that follows from it, and a note is added only where it is missing, so
a crash at any point repeats nothing.
"""

from dataclasses import replace
from datetime import datetime

from mustered.automation.routines import drift, firing_steps, routine_alerts, routine_state, scorecards, sentries
from mustered.files.paths import Kind
from mustered.model.errors import MusteredError
from mustered.model.journals import Verdict
from mustered.model.routines import Routine, routine_in
from mustered.model.runs import Run, RunStatus
from mustered.model.times import stamp
from mustered.rules.closing_lines import Reply, read_reply
from mustered.runs import queue
from mustered.store.disk.sqlite import atomic
from mustered.store.index import routines
from mustered.store.session import DAEMON, Caller, Session
from mustered.store.state import routine_firings, runs
from mustered.store.state.runs import VERDICTS
from mustered.store.workspace import Workspace

_IDLE_SECONDS = 3600
_RETRY_SECONDS = 30
_ANSWERED = (RunStatus.COMPLETED, RunStatus.OUT_OF_STEPS)


def chore(workspace: Workspace) -> float:
    judged = Session.run(workspace, DAEMON, _judge_all)
    is_current = Session.run(workspace, DAEMON, _advance_all)
    return 0 if not is_current else _IDLE_SECONDS if judged else _RETRY_SECONDS


def _judge_all(session: Session) -> bool:
    """A run whose note cannot be committed waits, and holds up no other routine's."""
    if routine_state.remembered(session):
        routine_state.forget_removed(session)
    judged = True
    for run in runs.unjudged(session.state):
        name = routine_in(run.errand) or ""
        try:
            _judge(session, name, run)
        except MusteredError as error:
            text, judged = f"The {run.errand} waits, since its notes cannot be saved: {error.message}.", False
            routine_alerts.tell(session, name, text, once=f"notes {run.id}")
    return judged


def _advance_all(session: Session) -> bool:
    """False where a commit came meanwhile: a firing may then be of a routine that this view lacks."""
    if not routine_firings.unended(session.state):
        return True
    with atomic(session.state):
        if session.view.head != session.workspace.head():
            return False
        for firing in routine_firings.unended(session.state):
            firing_steps.advance(session, firing)
    return True


def _judge(session: Session, name: str, run: Run) -> None:
    db, routine = session.state, _as_briefed(session, name, run)
    reply, is_complete = read_reply(session.mask(run.reply or "")), run.status is RunStatus.COMPLETED
    verdict, is_sentry = Verdict(reply.journal), routine is not None and routine.sentry
    if routine and routine.keeps_notes and run.status in _ANSWERED:
        _add_note(session, routine, run, reply)
    if routine and is_complete:
        verdict = replace(verdict, checks=scorecards.scorecard(routine, reply))
    with atomic(db):
        if is_sentry and is_complete:
            routine_state.forget_removed(session)
            verdict, note = sentries.observe(session, name, run, replace(verdict, sentry=reply.sentry))
            routine_firings.annotate(db, run.chain, note)
        elif is_sentry and run.status is RunStatus.FAILED and runs.count(db, resumes=run.id, chain=run.chain):
            routine_alerts.tell(session, name, f"The sentry {name} cannot watch just now: {run.note}", once=run.chain)
        VERDICTS.put(db, run.id, verdict)
        if routine and not all(grade.passed for grade in verdict.checks):
            drift.tell(session, routine, run)


def _as_briefed(session: Session, name: str, run: Run) -> Routine | None:
    """A run is held to the checks that it was told of."""
    from mustered.store.git.board_changes import Differences
    from mustered.store.git.objects import Objects

    objects, path = Objects(session.workspace.git_dir), routines.path_of(session.view, name)
    then = run.briefed_from and objects.has(run.briefed_from) and Differences(objects).content(run.briefed_from, path)
    return then if isinstance(then, Routine) else routines.defined(session.view, name).get(name)


def _add_note(session: Session, routine: Routine, run: Run, reply: Reply) -> None:
    from mustered.files.routines import with_note
    from mustered.store.transaction import Transaction

    heading = f"{run.agent}, {'round' if routine.goal else 'iteration'} {run.round} of {routine.most_runs}"
    progress = reply.progress or f"(No progress line. {run.note or ''})".replace(" )", ")")
    time = stamp(datetime.fromisoformat(run.ended or ""))

    def write(tx: Transaction) -> None:
        path = routines.notes_path(tx.view, routine.name)
        for problem in tx.view.problems(path=path):
            raise MusteredError(f"{path} cannot be read: {problem.message}")
        if tx.view.files(Kind.ROUTINE, routine.name):
            written = (tx.read(path) or b"").decode()
            notes = with_note(written.replace("\r\n", "\n"), time, heading, run.id, progress)
            tx.write({path: notes.replace("\n", "\r\n" if "\r\n" in written else "\n").encode()})
            tx.say(routine.name, "add to the notes")

    author = Caller(run.agent, run.agent_id, run_id=run.id) if queue.agent_of(session, run) else DAEMON
    Transaction.run(session.workspace, author, write)
