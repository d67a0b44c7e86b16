"""Getting a run's folder ready: its task's clone, or a folder of its own."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mustered.agents import folders, own_folders
from mustered.agents.machines import Here, Machine, operation
from mustered.model.runs import Run
from mustered.model.times import instant
from mustered.shipping import clones, offers
from mustered.shipping.clones import Clone
from mustered.shipping.mirror import Mirror
from mustered.store import runs, scratch
from mustered.store.disk import locked
from mustered.store.records import Table
from mustered.store.runs import Said
from mustered.store.session import Session

_PREPARED = Table("prepared", str)
"""By agent, its latest run elsewhere that has used a folder on the server."""


def prepare(session: Session, run: Run) -> str | None:
    """Returns why a clone may be out of date."""
    if folders.has_clone(session, run):
        return clones.prepare(session, run)
    if (own := own_folders.of(session.state, run)).copy_of:
        Machine.of(session, run).do(copy_once, own.copy_of, own.name)
    return None


def ready(session: Session, run: Run) -> str:
    """The folder's name. A run elsewhere may never want it, so it is prepared at the first tool that does."""
    db = session.state
    if not (run.runtime and run.runtime.is_hosted) and _PREPARED.get(db, run.agent_id) != run.id:
        if stale := prepare(session, run):
            runs.record(db, run.id, instant(session.now), Said.NOTE, session.mask(stale))
        _PREPARED.put(db, run.agent_id, run.id)
    return folders.name_of(db, folders.of_run(session, run))


@contextmanager
def callers_clone(session: Session) -> Iterator[tuple[Clone, Mirror]]:
    if folders.has_clone(session, run := offers.current_run(session)):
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
    with locked(target.parent / ".copy.lock"), scratch.folder(target.parent) as draft:
        if not target.exists():
            shutil.copytree(source, draft / "copy", symlinks=True, copy_function=_copy_file)
            (draft / "copy").rename(target)


def _copy_file(source: str, target: str) -> None:
    if Path(source).is_file():
        shutil.copy2(source, target)
