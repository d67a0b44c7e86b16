"""A clone for each task, on the machine where the task is worked on."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path

from mustered.code.mirrors import missing_branches
from mustered.code.mirrors.mirror import Mirror
from mustered.code.task_clones import (
    clean_checkouts,
    clone_folders,
    clone_status,
    commit_transfer,
    large_files,
    saved_work,
    setup_leftovers,
    shared_objects,
    submodules,
)
from mustered.code.task_clones.clone_folders import Spot, held
from mustered.code.task_clones.clone_status import Status
from mustered.code.task_clones.saved_work import Label
from mustered.machines import run_folders
from mustered.machines.machine import SERVER, Machine, WorkerLost
from mustered.machines.sandbox import engines
from mustered.machines.sandbox.engines import Engine
from mustered.machines.worker_roster import WORKERS
from mustered.model.code import TASK_BRANCHES
from mustered.model.errors import MusteredError, Refused
from mustered.model.frozen import frozen
from mustered.model.items import Item
from mustered.model.members import Member
from mustered.model.runs import Run, RunStatus
from mustered.model.times import instant, stamp
from mustered.runs import queue
from mustered.store.git import git, mirror_branches
from mustered.store.git.objects import Objects
from mustered.store.session import Session
from mustered.store.state import runs
from mustered.store.state.records import Table
from mustered.store.workspace import read_ref

_BETWEEN_LOOKS = timedelta(hours=6)
_ARRIVING = "refs/mustered/arriving"
_SIGN_AND_FOLLOW = """
git config user.name "$1" && git config user.email "$2" && shift 2 || exit
for upstream; do
    git merge-base --is-ancestor "$upstream" HEAD && continue
    changes=$(git status --porcelain --untracked-files=normal --ignore-submodules=dirty) || exit
    test -n "$changes" || git merge --quiet --ff-only "$upstream" || :
done"""


@frozen
class Kept:
    item_id: str
    ref: str
    branch: str
    """It keeps its name if the item is renumbered."""
    confined: bool
    """Something in the sandbox may have written its git settings."""
    pushed_by: tuple[str, ...] = ()
    unpushed_at: str | None = None
    """When it was last found to hold unpushed work, though its item is done."""
    machines: tuple[str, ...] = (SERVER,)
    """Those that have a clone. The last has the latest work."""


KEPT = Table("clone", Kept)
"""By the folder's name."""


@dataclass
class Clone:
    session: Session
    folder: Path
    kept: Kept
    machine: Machine
    made_with: dict[str, str] = field(default_factory=dict)
    """Its refs under `origin/`, where it has just been made."""

    @property
    def spot(self) -> Spot:
        return Spot(run_folders.name_of(self.session.state, self.folder), self.kept.ref, self.kept.confined)

    @property
    def staged(self) -> str:
        """The mirror's ref for the task's branch as it was last copied, pushed or not."""
        return saved_work.ref(self.kept.item_id)

    @property
    def mirror_folder(self) -> Path:
        """Also where the repository has been detached."""
        return mirror_branches.folder_of(self.session.workspace, self.folder.name.partition("-")[0])

    def exists(self) -> bool:
        return self.machine.do(clone_folders.exists, self.spot.folder)

    def attempt(self, *args: str, stdin: str = "") -> tuple[bool, str]:
        return self.machine.do(clone_folders.attempt, self.spot, args, stdin)

    def run(self, *args: str, stdin: str = "") -> str:
        worked, said = self.attempt(*args, stdin=stdin)
        if not worked:
            raise Refused(f"git {args[0]} failed in the clone: {self.session.mask(said)[-2000:]}")
        return said

    def status(self, *, staging: bool = False) -> Status:
        """With `staging`, every change is staged first, if the clone is on its own branch."""
        worked, said = self.attempt(*clone_folders.steps(clone_status.SCRIPT, self.kept.branch if staging else ""))
        if not worked:
            raise Refused(f"the clone's changes cannot be read: {self.session.mask(said)[-2000:]}")
        return clone_status.parse(said)

    def is_clean(self) -> bool:
        return self.status().is_clean

    def holds_unpushed_work(self) -> bool:
        # What has followed the task to another machine is that one's to keep, unless the server has lost it since.
        has_left = self.machine.name != self.kept.machines[-1] and self.mirror_folder.exists()
        followed = list(filter(Objects(self.mirror_folder).has, self.saved())) if has_left else []
        unpushed = ("rev-list", "-1", "HEAD", "--all", "--not", "--remotes=origin", *followed, "--")
        status = self.status()
        has_changes = not status.is_clean or status.in_submodules
        return bool(has_changes or self.run(*unpushed) or submodules.hold_commits(self.machine, self.spot))

    def note(self, **changes: object) -> None:
        self.kept = replace(self.kept, **changes)  # type: ignore[arg-type]
        KEPT.put(self.session.state, self.folder.name, self.kept)

    def receive(self, mirror: Mirror, *, is_new: bool = False) -> list[str]:
        """Bring `origin/…` up to date. Returns those of the task's branch and the development branch that exist."""
        repository = mirror.repository
        branches = (self.kept.branch, repository.development, repository.production)
        wanted = {branch: tip for branch in branches if (tip := mirror.tip(branch))}
        refs = {f"refs/remotes/origin/{branch}": tip for branch, tip in wanted.items()}
        upstreams = [f"origin/{branch}" for branch in wanted if branch in (self.kept.branch, repository.development)]
        if refs == self.made_with:
            return upstreams
        self.made_with = refs if is_new else {}
        shared = shared_objects.share(mirror, self.machine, self.spot, is_new=is_new)
        try:
            commit_transfer.deliver(mirror.objects, self.machine, self.spot, refs, shared)
        except git.GitFailed:  # A branch that the board had before may be in the way, also by its case alone.
            taken = [ref.casefold() for ref in refs]
            for ref in self.run("for-each-ref", "--format=%(refname)", "refs/remotes/origin").split("\n"):
                if mirror_branches.in_the_way(ref.casefold(), taken):
                    self.run("update-ref", "-d", ref)
            commit_transfer.deliver(mirror.objects, self.machine, self.spot, refs, shared)
        return upstreams

    def send(self, mirror: Mirror, known_tip: str = "") -> str:
        """Copy the task's branch into the mirror, apart from its branches. Returns the tip."""
        before, label = read_ref(mirror.folder, self.staged), saved_work.label_of(mirror.folder, self.kept.item_id)
        try:
            if known_tip != before:
                commit_transfer.collect(mirror, self.machine, self.spot, self.kept.branch, self.staged)
        except git.GitFailed as error:
            raise Refused(f"{self.kept.branch} cannot be read from the clone: {error.output[-1000:]}") from None
        tip = mirror.objects.resolve(self.staged)
        changed = label.changed if label and tip == (before or mirror.tip(label.branch)) else instant(self.session.now)
        saved_work.set_label(mirror.folder, self.kept.item_id, Label(changed, self.machine.name, self.kept.branch))
        if self.machine.name != SERVER:
            self.run("config", saved_work.CHANGED, changed)
        large_files.collect(mirror, self.machine, self.spot, tip)
        return tip

    def complete(self, mirror: Mirror) -> list[str]:
        """Check out its Git LFS files and its submodules. Returns what is missing, and why."""
        missing = []
        try:
            large_files.check_out(mirror, self.machine, self.spot, f"origin/{mirror.repository.development}")
        except MusteredError as error:
            missing.append(error.message)
        try:
            return missing + submodules.check_out(mirror, self.machine, self.spot)
        except MusteredError as error:
            return [*missing, error.message]

    def save(self, mirror: Mirror) -> None:
        """A worker may be lost, so the server keeps a copy of its commits."""
        if self.machine.name != SERVER:
            self.send(mirror)

    def saved(self) -> list[str]:
        """The commit that the server last had of this clone's branch, if any."""
        return self.run("for-each-ref", "--format=%(objectname)", commit_transfer.SAVED).split()

    def is_outdated(self, mirror: Mirror) -> bool:
        """A worker that was put back to a snapshot, or copied, has the name of the latest but not its commits."""
        return self.machine.name != SERVER and self.copied_tip(mirror) not in (None, *self.saved())

    def copied_tip(self, mirror: Mirror) -> str | None:
        """A backup leaves out a copy that was pushed, and keeps its label."""
        label = saved_work.label_of(mirror.folder, self.kept.item_id)
        return read_ref(mirror.folder, self.staged) or (mirror.tip(label.branch) if label else None)

    def require_own_branch(self, *, staging: bool = False) -> Status:
        if (status := self.status(staging=staging)).branch != self.kept.branch:
            raise Refused(
                f"the clone is not on {self.kept.branch}", hint=f"bring your work there: git switch {self.kept.branch}"
            )
        return status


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
            _follow(clone, mirror)
        yield clone, mirror


def save(session: Session, run: Run) -> None:
    """Fetch what a run has committed on its worker, unless the task has moved on from there."""
    if (item := queue.item_of(session, run)) and run_folders.has_clone(session, run):
        with held(folder := run_folders.of_run(session, run)):
            if (kept := KEPT.get(session.state, folder.name)) and kept.machines[-1] == run.worker:
                Clone(session, folder, kept, Machine.of(session, run)).save(Mirror.of(session, item.board))


def prepare(session: Session, run: Run) -> str | None:
    """Before a run starts. Returns why the clone may be out of date."""
    agent = queue.agent_of(session, run)
    if not (agent and run_folders.has_clone(session, run)):
        return None
    item, troubles = queue.item_of(session, run), []
    assert item
    try:
        asked = time.monotonic()
        with (mirror := Mirror.of(session, item.board)).held():
            mirror.fetch(unless_since=asked)
            missing_branches.check(mirror)
    except MusteredError as error:
        troubles.append(error.message)
    missing_branches.put_off(session, run, item.board)
    with held(folder := run_folders.of_run(session, run)):
        _recover(folder, item, Mirror.of(session, item.board))
    with of_run(session, run) as (clone, mirror):
        clone.note(confined=clone.machine.do(clone_folders.is_confined, clone.spot), unpushed_at=None)
        if clone.is_outdated(mirror):
            _follow(clone, mirror)
        try:
            if runs.count(session.state, RunStatus.RUNNING, item_id=item.id) == 1:
                clone.machine.do(clone_folders.unlock, clone.spot.folder)
            _catch_up(clone, mirror, agent)
            troubles += clone.complete(mirror)
        except MusteredError as error:
            troubles.append(error.message)
    return f"The clone could not be brought up to date: {'; '.join(troubles)}" if troubles else None


def _catch_up(clone: Clone, mirror: Mirror, agent: Member) -> None:
    """The branch follows its upstreams where it has nothing of its own. Commits are the agent's even if that fails."""
    upstreams = []
    try:
        upstreams = clone.receive(mirror)
        submodules.note_places(clone.machine, clone.spot)
    finally:
        worked, said = clone.attempt(*clone_folders.steps(_SIGN_AND_FOLLOW, agent.name, agent.commit_email, *upstreams))
    if not worked:
        raise Refused(f"git failed in the clone: {clone.session.mask(said)[-2000:]}")


def _recover(folder: Path, item: Item, mirror: Mirror) -> None:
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
        branch = known.kept.branch or (on_workers[name].branch if own else _branch_for(mirror, item))
        clone = Clone(session, folder, replace(known.kept, branch=branch), Machine(session, name))
        with suppress(MusteredError):  # It stays there, as on a worker that is away.
            clone.send(mirror)
            clone.note(machines=_ending_in(known.kept.machines, name))


def _ending_in(machines: tuple[str, ...], latest: str) -> tuple[str, ...]:
    return (*(name for name in machines if name != latest), latest)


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


def _make(machine: Machine, folder: Path, item: Item, mirror: Mirror, earlier: Kept | None) -> Clone:
    """It gets its name last, so a clone that was cut off while it was made is never used."""
    mirror.require(mirror.repository.development)
    kept = earlier or Kept(item.id, item.ref, _branch_for(mirror, item), False, machines=(machine.name,))
    if kept.machines == (machine.name,):
        kept = replace(kept, confined=False)
    clone, draft = (
        Clone(machine.session, each, kept, machine) for each in (folder, folder.with_suffix(clone_folders.DRAFT))
    )
    if not earlier and read_ref(mirror.folder, clone.staged):  # A task that is reopened starts anew.
        mirror.run("update-ref", "-d", clone.staged)
    machine.do(clone_folders.begin, draft.spot.folder, clone.spot, commit_transfer.shallow_ends(mirror.objects))
    draft.run("checkout", "--quiet", "--no-track", "-b", kept.branch, draft.receive(mirror, is_new=True)[0])
    clone.made_with = draft.made_with
    clone.note(confined=machine.do(clone_folders.is_confined, draft.spot))
    machine.do(clone_folders.rename, draft.spot.folder, clone.spot.folder)
    return clone


def _follow(clone: Clone, mirror: Mirror) -> None:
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


def owners(mirror: Mirror) -> dict[str, str]:
    """The ids of the items that have a clone, by their branches."""
    kept = KEPT.all(mirror.session.state)
    return {each.branch: each.item_id for name, each in kept.items() if name.startswith(mirror.repository.id)}


def branch_of(mirror: Mirror, item: Item) -> str:
    """The one that its next run works on."""
    kept = KEPT.get(mirror.session.state, f"{mirror.repository.id}-{item.id}")
    return kept.branch if kept else _branch_for(mirror, item)


def _branch_for(mirror: Mirror, item: Item) -> str:
    """The plain name may be a renumbered item's, or hold what an earlier board with this key left unmerged."""
    plain, own = TASK_BRANCHES + item.ref, f"{TASK_BRANCHES}{item.ref}-{item.id}"
    if plain in owners(mirror) or mirror.tip(own) or any(name.startswith(f"{plain}/") for name in mirror.tips()):
        return own
    if (tip := mirror.tip(plain)) and mirror.lacks(mirror.repository.development, tip):
        last_worked_on = datetime.fromtimestamp(min(mirror.objects.commit(tip).commit_time, 2**35), UTC)
        return own if stamp(last_worked_on) < (item.created or "") else plain
    return plain
