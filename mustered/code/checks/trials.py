"""Trying a board's set-up and checks on its development branch, so that an operator sees whether they work."""

import threading
from contextlib import ExitStack
from contextvars import copy_context
from dataclasses import replace
from pathlib import Path

from mustered.code.checks import runner
from mustered.code.mirrors.mirror import Mirror
from mustered.model.checks import CheckReport
from mustered.model.code import Repository
from mustered.model.errors import MusteredError, NotFound, Refused
from mustered.model.frozen import frozen
from mustered.model.names import new_id
from mustered.model.times import stamp
from mustered.registry.action import action
from mustered.rules.permissions import Permission
from mustered.store.disk.locks import is_locked, locked
from mustered.store.disk.sqlite import atomic
from mustered.store.session import DAEMON, Session
from mustered.store.state.records import Table
from mustered.store.state.repositories import REPOSITORIES
from mustered.store.workspace import Workspace
from mustered.tracker.shapes import Done


@frozen
class Trial:
    id: str
    repository: Repository
    """With the commands that are tried."""
    commit: str
    started: str
    is_over: bool = False
    report: CheckReport | None = None
    trouble: str | None = None
    """Why it ended without a report."""


TRIALS = Table("check trial", Trial)
"""The latest, by board key."""


@action(Permission.OPERATOR, "POST /boards/{board}/repository/trial 202")
def try_checks(session: Session, board: str) -> Trial:
    """Start the set-up and checks on the development branch, in place of an earlier trial. They can take minutes."""
    mirror = Mirror.of(session, key := session.view.board(board).key)
    if not mirror.repository.checks:
        raise Refused(f"{key} has no checks", hint=f"name one with: mustered board repo {key} --check CMD")
    if obstacle := runner.obstacle(mirror):
        raise obstacle
    with mirror.held():
        mirror.fetch()
        trial = Trial(new_id(), mirror.repository, mirror.require(mirror.repository.development), stamp(session.now))
    lock = _lock(session.workspace, trial)
    lock.parent.mkdir(exist_ok=True)
    with ExitStack() as held:
        held.callback(lock.unlink, missing_ok=True)
        held.enter_context(locked(lock))
        TRIALS.put(session.state, key, trial)
        work = (_carry_out, session.workspace, key, trial, held.pop_all())
        threading.Thread(target=copy_context().run, args=work, name="trial", daemon=False).start()
    return trial


@action(Permission.READ, "GET /boards/{board}/repository/trial")
def get_check_trial(session: Session, board: str) -> Trial:
    """Get the latest trial of a board's present commands, with each result and the log of a failure."""
    key = session.view.board(board).key
    if trial := latest(session, key):
        return trial
    raise NotFound(
        f"the commands of {key} have not been tried, or changed since", hint=f"mustered board repo {key} --try"
    )


@action(Permission.OPERATOR, "DELETE /boards/{board}/repository/trial")
def stop_check_trial(session: Session, board: str) -> Done:
    """Stop the trial of a board's checks."""
    key = session.view.board(board).key
    if not _end(session, key, get_check_trial(session, key), trouble=f"{session.actor.handle} stopped it"):
        raise Refused(f"the trial of {key} is over already")
    return Done(f"Stopped the trial of {key}")


def latest(session: Session, board: str) -> Trial | None:
    trial = _current(session, board)
    if trial and not trial.is_over and not is_locked(_lock(session.workspace, trial)):
        # It writes its end before it lets go, so a second look tells an end from a crash.
        if (again := _current(session, board)) != trial:
            return again
        return replace(trial, is_over=True, trouble="it was cut off, since the program that ran it ended")
    return trial


def _current(session: Session, board: str) -> Trial | None:
    """One of other commands, or of another repository, says nothing any more."""
    trial = TRIALS.get(session.state, board)
    return trial if trial and trial.repository == REPOSITORIES.get(session.state, board) else None


def _carry_out(workspace: Workspace, board: str, trial: Trial, held: ExitStack) -> None:
    with held, Session.open(workspace, DAEMON) as session:

        def is_wanted() -> bool:
            """A program that ends waits for this thread, which stops the commands first."""
            return threading.main_thread().is_alive() and _current(session, board) == trial

        try:
            mirror = replace(Mirror.of(session, board), repository=trial.repository)
            _end(session, board, trial, report=runner.run(mirror, trial.commit, afresh=True, is_wanted=is_wanted))
        except MusteredError as error:
            if is_wanted():
                _end(session, board, trial, trouble=f"{error.message} ({error.hint})" if error.hint else error.message)


def _end(
    session: Session, board: str, trial: Trial, *, report: CheckReport | None = None, trouble: str | None = None
) -> bool:
    with atomic(session.state):
        if is_running := not trial.is_over and TRIALS.get(session.state, board) == trial:
            TRIALS.put(session.state, board, replace(trial, is_over=True, report=report, trouble=trouble))
    return is_running


def _lock(workspace: Workspace, trial: Trial) -> Path:
    return workspace.private / "checks" / f"trial-{trial.id}.lock"
