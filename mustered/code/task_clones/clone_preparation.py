"""Making a task's clone, and bringing it up to date for a run."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from mustered.code.mirrors import missing_branches
from mustered.code.mirrors.mirror import Mirror
from mustered.code.task_clones import (
    clone_folders,
    clone_moves,
    commit_transfer,
    large_files,
    submodules,
)
from mustered.code.task_clones.clone_folders import held
from mustered.code.task_clones.clones import KEPT, Clone, Kept, branch_for
from mustered.machines import run_folders
from mustered.machines.machine import SERVER, Machine
from mustered.model.errors import MusteredError, Refused
from mustered.model.items import Item
from mustered.model.members import Member
from mustered.model.runs import Run, RunStatus
from mustered.runs import queue
from mustered.store.session import Session
from mustered.store.state import runs
from mustered.store.workspace import read_ref

_SIGN = 'git config user.name "$1" && git config user.email "$2" && shift 2 || exit'
_FOLLOWED = "# followed"
_CATCH_UP = f"""{_SIGN}
for upstream; do
    git merge-base --is-ancestor "$upstream" HEAD && continue
    changes=$(git status --porcelain --untracked-files=normal --ignore-submodules=dirty) || exit
    test -n "$changes" || git merge --quiet --ff-only "$upstream" || :
done
echo '{_FOLLOWED}'
{large_files.SET_UP}"""
_CHECK_OUT = 'git checkout --quiet --no-track -b "$1" "$2"'


@contextmanager
def of_run(session: Session, run: Run) -> Iterator[tuple[Clone, Mirror]]:
    """Makes the clone if it is missing. Nothing else of Mustered's touches it meanwhile."""
    item = queue.item_of(session, run)
    if item is None or not run_folders.has_clone(session, run):
        raise Refused(
            "this run has no clone", hint="the builtin and command runtimes get one, on a board with a repository"
        )
    folder, mirror = run_folders.of_run(session, run), Mirror.of(session, item.board)
    with held(folder):
        kept, machine = KEPT.get(session.state, folder.name), Machine.of(session, run)
        was_lost = False
        if not (kept and (clone := Clone(session, folder, kept, machine)).exists()):
            clone, was_lost = _make(machine, folder, item, mirror, kept), bool(kept) and machine.name != SERVER
        if was_lost or clone.kept.machines[-1] != machine.name:
            clone_moves.follow(clone, mirror)
        yield clone, mirror


def prepare(session: Session, run: Run) -> str | None:
    """Before a run starts. Returns why the clone may be out of date."""
    agent = queue.agent_of(session, run)
    if not (agent and run_folders.has_clone(session, run)):
        return None
    item = queue.item_of(session, run)
    assert item
    troubles = fetch(session, item)
    missing_branches.put_off(session, run, item.board)
    with held(folder := run_folders.of_run(session, run)):
        clone_moves.recover(folder, item, Mirror.of(session, item.board))
    with of_run(session, run) as (clone, mirror):
        clone.note(confined=clone.machine.do(clone_folders.is_confined, clone.spot), unpushed_at=None)
        if clone.is_outdated(mirror):
            clone_moves.follow(clone, mirror)
        try:
            if runs.count(session.state, RunStatus.RUNNING, item_id=item.id) == 1:
                clone.machine.do(clone_folders.unlock, clone.spot.folder)
            troubles += _catch_up(clone, mirror, agent)
        except MusteredError as error:
            troubles.append(error.message)
    return f"The clone could not be brought up to date: {'; '.join(troubles)}" if troubles else None


def fetch(session: Session, item: Item) -> list[str]:
    """Returns why that failed. Runs that start together share one."""
    try:
        asked = time.monotonic()
        with (mirror := Mirror.of(session, item.board)).held():
            mirror.fetch(unless_since=asked)
            missing_branches.check(mirror)
    except MusteredError as error:
        return [error.message]
    return []


def _catch_up(clone: Clone, mirror: Mirror, agent: Member) -> list[str]:
    """The branch follows its upstreams where it has nothing of its own. Returns what is missing, and why."""
    try:
        submodules.note_places(clone.machine, clone.spot)
        worked, said = clone.receive_and_run(mirror, _CATCH_UP, agent.name, agent.commit_email)
    except MusteredError:  # Commits are the agent's all the same.
        clone.attempt(*clone_folders.steps(_SIGN, agent.name, agent.commit_email))
        raise
    _, has_followed, listing = said.partition(_FOLLOWED)
    if not has_followed:
        raise Refused(f"git failed in the clone: {clone.session.mask(said)[-2000:]}")
    return clone.complete(mirror, listing.strip() if worked else None)


def _make(machine: Machine, folder: Path, item: Item, mirror: Mirror, earlier: Kept | None) -> Clone:
    """It gets its name last, so a clone that was cut off while it was made is never used."""
    mirror.require(mirror.repository.development)
    kept = earlier or Kept(item.id, item.ref, branch_for(mirror, item), False, machines=(machine.name,))
    if kept.machines == (machine.name,):
        kept = replace(kept, confined=False)
    clone, draft = (
        Clone(machine.session, each, kept, machine) for each in (folder, folder.with_suffix(clone_folders.DRAFT))
    )
    if not earlier and read_ref(mirror.folder, clone.staged):  # A task that is reopened starts anew.
        mirror.run("update-ref", "-d", clone.staged)
    machine.do(clone_folders.begin, draft.spot.folder, clone.spot, commit_transfer.shallow_ends(mirror.objects))
    worked, said = draft.receive_and_run(mirror, _CHECK_OUT, kept.branch, is_new=True)
    if not worked:
        raise Refused(f"git checkout failed in the clone: {machine.session.mask(said)[-2000:]}")
    clone.note(confined=machine.do(clone_folders.is_confined, draft.spot))
    machine.do(clone_folders.rename, draft.spot.folder, clone.spot.folder)
    return clone
