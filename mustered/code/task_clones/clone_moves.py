"""How a task's work follows it from one machine to another, and is found again after a restore."""

from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from mustered.code.mirrors.mirror import Mirror
from mustered.code.task_clones import (
    clone_folders,
    commit_transfer,
    saved_work,
    submodules,
)
from mustered.code.task_clones.clone_folders import held
from mustered.code.task_clones.clones import KEPT, Clone, Kept, branch_for
from mustered.machines import run_folders
from mustered.machines.machine import SERVER, Machine
from mustered.machines.sandbox import engines
from mustered.machines.sandbox.engines import Engine
from mustered.model.code import TASK_BRANCHES
from mustered.model.errors import MusteredError
from mustered.model.items import Item
from mustered.model.runs import Run
from mustered.runs import queue
from mustered.store.session import Session

_ARRIVING = "refs/mustered/arriving"


def save(session: Session, run: Run) -> None:
    """Fetch what a run has committed on its worker, unless the task has moved on from there."""
    if (item := queue.item_of(session, run)) and run_folders.has_clone(session, run):
        with held(folder := run_folders.of_run(session, run)):
            if (kept := KEPT.get(session.state, folder.name)) and kept.machines[-1] == run.worker:
                Clone(session, folder, kept, Machine.of(session, run)).save(Mirror.of(session, item.board))


def follow(clone: Clone, mirror: Mirror) -> None:
    """Bring the commits from where the task was last worked on. What was left here earlier is put aside."""
    here, branch = clone.machine.name, clone.kept.branch
    if clone.kept.machines[-1] == SERVER and (before := replace(clone, machine=Machine(clone.session))).exists():
        before.attempt("update-ref", commit_transfer.SAVED, before.send(mirror))
    if tip := clone.copied_tip(mirror):
        followed = list(filter(mirror.objects.has, clone.saved()))  # The server may have been put back too.
        commit_transfer.deliver(mirror.objects, clone.machine, clone.spot, {_ARRIVING: tip})
        # Commits on top of the tip stay only if they never left. Those that did were dropped since.
        line = [*followed, tip, f"refs/heads/{branch}"]
        if not all(clone.attempt("merge-base", "--is-ancestor", *pair)[0] for pair in pairwise(line)):
            clone.machine.do(clone_folders.unlock, clone.spot.folder)
            _keep_commits(clone, known=[tip, *followed])
            _switch(clone, tip)
        # On the server, the next commit would make it stale, and what it holds would count as unpushed.
        noted = f"delete {commit_transfer.SAVED}" if here == SERVER else f"update {commit_transfer.SAVED} {tip}"
        clone.run("update-ref", "--stdin", stdin=f"{noted}\ndelete {_ARRIVING}\n")
    if label := saved_work.label_of(mirror.folder, clone.kept.item_id):
        saved_work.set_label(mirror.folder, clone.kept.item_id, replace(label, machine=here))
    clone.note(machines=_ending_in(clone.kept.machines, here))


def _keep_commits(clone: Clone, known: list[str]) -> None:
    """Those that never left this machine get a branch under `left/`."""
    for name in ("HEAD", f"refs/heads/{clone.kept.branch}"):
        elsewhere = ("--not", *known, "--remotes=origin", "--branches=left/*", "--")
        if commit := clone.run("rev-list", "-1", "--ignore-missing", name, *elsewhere):
            clone.run("branch", f"left/{commit[:12]}", commit)


def _switch(clone: Clone, tip: str) -> None:
    """Files are stashed first. Nothing is forced, so where git cannot save them, it refuses."""
    submodules.note_places(clone.machine, clone.spot)
    for operation in ("rebase", "am", "cherry-pick"):  # Aborting one later would put the branch back.
        clone.attempt(operation, "--quit")
    if not clone.attempt("stash", "--include-untracked")[0]:
        clone.run("add", "--all")  # Git stashes no unmerged file.
        clone.run("stash")
    switch = ("checkout", "--quiet", "--no-overwrite-ignore", "-B", clone.kept.branch, tip)
    if not clone.attempt(*switch)[0]:
        clone.run("stash", "--all")  # An ignored file is in the way.
        clone.run(*switch)


def recover(folder: Path, item: Item, mirror: Mirror) -> None:
    """After a restore, the mirror or a worker may have newer work than the state knows of. The task goes on from it."""
    session, label = mirror.session, saved_work.label_of(mirror.folder, item.id)
    kept = KEPT.get(session.state, folder.name)
    may_be_confined = engines.choices(session.state).engine is not Engine.OFF
    known = Clone(session, folder, kept or Kept(item.id, item.ref, "", may_be_confined, machines=()), Machine(session))
    if label and (label.machine,) != known.kept.machines[-1:]:
        known.note(branch=known.kept.branch or label.branch, machines=_ending_in(known.kept.machines, label.machine))

    def is_newer(name: str, found: saved_work.OnWorker) -> bool:
        if not known.kept.machines:
            return True
        if label:
            return found.changed > label.changed
        if not found.commit or mirror.objects.has(found.commit):
            return False
        return not known.copied_tip(mirror) and (bool(found.changed) or name not in known.kept.machines[:-1])

    on_workers = saved_work.on_workers(session, known.spot)
    if newer := [name for name, found in on_workers.items() if is_newer(name, found)]:
        name = max(newer, key=lambda name: on_workers[name].changed)
        own = on_workers[name].branch in (TASK_BRANCHES + item.ref, f"{TASK_BRANCHES}{item.ref}-{item.id}")
        branch = known.kept.branch or (on_workers[name].branch if own else branch_for(mirror, item))
        clone = Clone(session, folder, replace(known.kept, branch=branch), Machine(session, name))
        with suppress(MusteredError):  # It stays there, as on a worker that is away.
            clone.send(mirror)
            clone.note(machines=_ending_in(known.kept.machines, name))


def _ending_in(machines: tuple[str, ...], latest: str) -> tuple[str, ...]:
    return (*(name for name in machines if name != latest), latest)
