"""Getting a run's folder ready: its task's clone, or a folder of its own."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mustered.code import tool_offers
from mustered.code.mirrors.mirror import Mirror
from mustered.code.task_clones import clone_setup, clones
from mustered.code.task_clones.clones import Clone
from mustered.machines import own_folders, run_folders
from mustered.machines.machine import Here, Machine, operation
from mustered.model.runs import Run
from mustered.model.times import instant
from mustered.store.disk import temporary_folders
from mustered.store.disk.locks import locked
from mustered.store.disk.sqlite import atomic
from mustered.store.session import Session
from mustered.store.state import runs
from mustered.store.state.records import Table
from mustered.store.state.runs import Said

_PREPARED = Table("prepared", str)
"""By agent, the ids of its latest runs elsewhere that have used a folder on the server, with spaces between."""


def prepare(session: Session, run: Run) -> str | None:
    """Returns why a clone may be out of date."""
    if run_folders.has_clone(session, run):
        return clones.prepare(session, run)
    if (own := own_folders.of(session.state, run)).copy_of:
        Machine.of(session, run).do(copy_once, own.copy_of, own.name)
    return None


def ready(session: Session, run: Run) -> str:
    """The folder's name. A run elsewhere may never want it, so it is prepared at the first tool that does."""
    db = session.state
    if not run.abilities.is_hosted and run.id not in _prepared(db, run):
        if stale := prepare(session, run):
            runs.record(db, run.id, instant(session.now), Said.NOTE, session.mask(stale))
        with atomic(db):
            others = _prepared(db, run) & {other.id for other in runs.running(db, run.agent_id)}
            _PREPARED.put(db, run.agent_id, " ".join(others | {run.id}))
    if not run.abilities.is_hosted:
        clone_setup.await_it(session, run)
    return run_folders.name_of(db, run_folders.of_run(session, run))


def _prepared(db: sqlite3.Connection, run: Run) -> set[str]:
    return set((_PREPARED.get(db, run.agent_id) or "").split())


@contextmanager
def callers_clone(session: Session) -> Iterator[tuple[Clone, Mirror]]:
    if run_folders.has_clone(session, run := tool_offers.current_run(session)):
        ready(session, run)
    with clones.of_run(session, run) as found:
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
