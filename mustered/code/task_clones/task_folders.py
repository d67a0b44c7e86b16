"""Getting a run's folder ready: its task's clone, or a folder of its own."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mustered.code import tool_offers
from mustered.code.mirrors import missing_branches
from mustered.code.mirrors.mirror import Mirror
from mustered.code.task_clones import clone_moves, clone_preparation, clone_setup
from mustered.code.task_clones.clones import Clone
from mustered.machines import own_folders, run_folders
from mustered.machines.machine import Here, Machine, operation
from mustered.model.runs import Run
from mustered.model.times import instant
from mustered.rules.run_roles import Moment, moment_of
from mustered.runs import queue
from mustered.store.disk import temporary_folders
from mustered.store.disk.locks import locked
from mustered.store.disk.sqlite import atomic
from mustered.store.session import Session
from mustered.store.state import runs
from mustered.store.state.records import Table
from mustered.store.state.runs import Said

_PREPARED = Table("prepared", str)
"""By agent, the ids of its latest runs whose folder was prepared at their first tool, with spaces between."""
_PUT_OFF = Table("preparation put off", str)
"""The same for its hosted runs that began without their clone."""


def before_start(session: Session, run: Run) -> tuple[str | None, str]:
    """Of a hosted run. Returns why its clone may be out of date, and what to tell the agent of the set-up.

    Only a builder is sure to want its clone. A command is started in it."""
    agent, item = queue.agent_of(session, run), queue.item_of(session, run)
    if agent and item and run_folders.has_clone(session, run) and not run.abilities.has_own_shell:
        moment = moment_of(session.view, agent, item)
        if moment is not Moment.BUILD:
            # The briefing holds the repository's instructions. A reviewer's pull request has just been fetched.
            troubles = [] if moment is Moment.REVIEW else clone_preparation.fetch(session, item)
            missing_branches.put_off(session, run, item.board)
            _add(_PUT_OFF, session.state, run)
            return "; ".join(troubles) or None, ""
    return prepare(session, run), clone_setup.run(session, run)


def prepare(session: Session, run: Run) -> str | None:
    """Returns why a clone may be out of date."""
    if run_folders.has_clone(session, run):
        return clone_preparation.prepare(session, run)
    if (own := own_folders.of(session.state, run)).copy_of:
        Machine.of(session, run).do(copy_once, own.copy_of, own.name)
    return None


def ready(session: Session, run: Run) -> str:
    """The folder's name. Where a run may never want it, it is prepared at the first tool that does."""
    db = session.state
    if _is_on_demand(db, run):
        if run.id not in _ids(_PREPARED, db, run):
            if stale := prepare(session, run):
                runs.record(db, run.id, instant(session.now), Said.NOTE, session.mask(stale))
            _add(_PREPARED, db, run)
        clone_setup.await_it(session, run)
    return run_folders.name_of(db, run_folders.of_run(session, run))


def save(session: Session, run: Run) -> None:
    """After a run on a worker. A clone that it never used may be older than what the server has."""
    if not _is_on_demand(session.state, run) or run.id in _ids(_PREPARED, session.state, run):
        clone_moves.save(session, run)


def _is_on_demand(db: sqlite3.Connection, run: Run) -> bool:
    return not run.abilities.is_hosted or run.id in _ids(_PUT_OFF, db, run)


def _ids(table: Table[str], db: sqlite3.Connection, run: Run) -> set[str]:
    return set((table.get(db, run.agent_id) or "").split())


def _add(table: Table[str], db: sqlite3.Connection, run: Run) -> None:
    with atomic(db):
        others = _ids(table, db, run) & {other.id for other in runs.running(db, run.agent_id)}
        table.put(db, run.agent_id, " ".join(others | {run.id}))


@contextmanager
def callers_clone(session: Session) -> Iterator[tuple[Clone, Mirror]]:
    if run_folders.has_clone(session, run := tool_offers.current_run(session)):
        ready(session, run)
    with clone_preparation.of_run(session, run) as found:
        yield found


@operation
def copy_once(here: Here, old: str, new: str) -> None:
    """Links stay links, since they may point at what the sandbox hides. Sockets and pipes are left behind."""
    source, target = here.path(old), here.path(new)
    if not source.is_dir() or target.exists():
        return
    target.parent.mkdir(exist_ok=True)
    with locked(target.parent / ".copy.lock"), temporary_folders.folder(target.parent) as draft:
        if not target.exists():
            shutil.copytree(source, draft / "copy", symlinks=True, copy_function=_copy_file)
            (draft / "copy").rename(target)


def _copy_file(source: str, target: str) -> None:
    if Path(source).is_file():
        shutil.copy2(source, target)
