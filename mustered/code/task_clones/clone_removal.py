"""Removing the clones of finished items, unless they hold work that exists nowhere else."""

from contextlib import suppress
from datetime import timedelta

from mustered.code.task_clones import (
    clean_checkouts,
    clone_folders,
    saved_work,
    setup_leftovers,
    shared_objects,
)
from mustered.code.task_clones.clone_folders import held
from mustered.code.task_clones.clones import KEPT, Clone
from mustered.machines import run_folders
from mustered.machines.machine import Machine, WorkerLost
from mustered.machines.worker_roster import WORKERS
from mustered.model.errors import MusteredError, Refused
from mustered.model.runs import RunStatus
from mustered.model.times import instant
from mustered.store.git import git
from mustered.store.session import Session
from mustered.store.state import runs

_BETWEEN_LOOKS = timedelta(hours=6)


def sweep(session: Session) -> None:
    """Remove the clones of items that are done or deleted, unless they hold unpushed work."""
    clean_checkouts.sweep(Machine(session))
    clone_folders.tidy(Machine(session).here)
    for name, kept in KEPT.all(session.state).items():
        if any(item.is_open for item in session.view.matching(kept.item_id)):
            continue
        if (kept.unpushed_at or "") > instant(session.now - _BETWEEN_LOOKS):
            continue
        with held(folder := run_folders.clones(session) / name):
            if not runs.count(session.state, RunStatus.RUNNING, item_id=kept.item_id):
                _clear_away([Clone(session, folder, kept, Machine(session, each)) for each in kept.machines])


def _clear_away(copies: list[Clone]) -> None:
    """A worker that is away has its turn when it is back, unless it has been forgotten."""
    latest, kept, awaited = copies[-1], False, False
    for clone in copies:
        try:
            if clone.exists() and _may_hold_work(clone):
                kept = True
                with suppress(Refused, git.GitFailed):
                    clone.machine.do(shared_objects.make_whole, clone.spot)
            else:
                clone.machine.do(clone_folders.remove, clone.spot.folder)
                clone.machine.do(clone_folders.tidy)
            clone.machine.do(shared_objects.tidy)
        except WorkerLost:
            awaited = awaited or WORKERS.get(clone.session.state, clone.machine.name) is not None
    if kept:
        latest.note(unpushed_at=instant(latest.session.now))
    elif not awaited:
        saved_work.set_label(latest.mirror_folder, latest.kept.item_id, None)
        KEPT.delete(latest.session.state, latest.folder.name)
        clone_folders.lock_of(latest.folder).unlink(missing_ok=True)


def _may_hold_work(clone: Clone) -> bool:
    try:
        clone.machine.do(setup_leftovers.put_aside, clone.spot)
        return clone.holds_unpushed_work()
    except MusteredError:
        return True
