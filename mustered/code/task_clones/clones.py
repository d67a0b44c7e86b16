"""A clone for each task, on the machine where the task is worked on."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from mustered.code.mirrors.mirror import Mirror
from mustered.code.task_clones import (
    clone_folders,
    clone_status,
    commit_transfer,
    large_files,
    saved_work,
    shared_objects,
    submodules,
)
from mustered.code.task_clones.clone_folders import Spot
from mustered.code.task_clones.clone_status import Status
from mustered.code.task_clones.saved_work import Label
from mustered.machines import run_folders
from mustered.machines.machine import SERVER, Machine
from mustered.model.code import TASK_BRANCHES
from mustered.model.errors import MusteredError, Refused
from mustered.model.frozen import frozen
from mustered.model.items import Item
from mustered.model.times import instant, stamp
from mustered.store.git import git, mirror_branches
from mustered.store.git.objects import Objects
from mustered.store.session import Session
from mustered.store.state.records import Table
from mustered.store.workspace import read_ref

_NOT_POINTED = "# not pointed"
_POINT = f"git update-ref --stdin || {{ echo '{_NOT_POINTED}'; exit 1; }}"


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

    @property
    def author(self) -> str:
        return f"{self.session.actor.name} <{self.session.actor.commit_email}>"

    def exists(self) -> bool:
        return self.machine.do(clone_folders.exists, self.spot.folder)

    def attempt(self, *args: str, stdin: str = "") -> tuple[bool, str]:
        return self.machine.do(clone_folders.attempt, self.spot, args, stdin)

    def run(self, *args: str, stdin: str = "") -> str:
        worked, said = self.attempt(*args, stdin=stdin)
        if not worked:
            raise Refused(f"git {args[0]} failed in the clone: {self.session.mask(said)[-2000:]}")
        return said

    def status(self, *, staging: bool = False, message: str = "") -> Status:
        """With `staging`, every change is staged first, if the clone is on its own branch.

        With a `message` too, the caller commits them, unless a merge is under way."""
        arguments = (self.kept.branch if staging else "", self.author if message else "")
        script = clone_folders.steps(clone_status.SCRIPT, *arguments)
        worked, said = self.attempt(*script, stdin=self.session.mask(message) if message else "")
        if not worked:
            cannot = "committed" if message else "read"
            raise Refused(f"the clone's changes cannot be {cannot}: {self.session.mask(said)[-2000:]}")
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

    def receive(self, mirror: Mirror) -> list[str]:
        """Bring `origin/…` up to date. Returns those of the task's branch and the development branch that exist."""
        refs, upstreams = self._to_receive(mirror)
        self._deliver(mirror, refs, shared_objects.share(mirror, self.machine, self.spot))
        return upstreams

    def receive_and_run(self, mirror: Mirror, script: str, *args: str, is_new: bool = False) -> tuple[bool, str]:
        """The script's arguments end with what `receive` returns. Both take one sandbox, if no commit has to travel."""
        refs, upstreams = self._to_receive(mirror)
        shared = shared_objects.share(mirror, self.machine, self.spot, is_new=is_new)
        both = clone_folders.steps(f"{_POINT}\n{script}", *args, *upstreams)
        worked, said = self.attempt(*both, stdin=commit_transfer.orders_for(refs))
        if worked or not said.startswith(_NOT_POINTED):
            return worked, said
        self._deliver(mirror, refs, shared)
        return self.attempt(*clone_folders.steps(script, *args, *upstreams))

    def _to_receive(self, mirror: Mirror) -> tuple[dict[str, str], list[str]]:
        repository = mirror.repository
        branches = (self.kept.branch, repository.development, repository.production)
        wanted = {branch: tip for branch in branches if (tip := mirror.tip(branch))}
        upstreams = [f"origin/{branch}" for branch in wanted if branch in (self.kept.branch, repository.development)]
        return {f"refs/remotes/origin/{branch}": tip for branch, tip in wanted.items()}, upstreams

    def _deliver(self, mirror: Mirror, refs: dict[str, str], shared: list[str]) -> None:
        try:
            commit_transfer.deliver(mirror.objects, self.machine, self.spot, refs, shared)
        except git.GitFailed:  # A branch that the board had before may be in the way, also by its case alone.
            taken = [ref.casefold() for ref in refs]
            for ref in self.run("for-each-ref", "--format=%(refname)", "refs/remotes/origin").split("\n"):
                if mirror_branches.in_the_way(ref.casefold(), taken):
                    self.run("update-ref", "-d", ref)
            commit_transfer.deliver(mirror.objects, self.machine, self.spot, refs, shared)

    def note_pushed(self, mirror: Mirror, tip: str) -> None:
        if not self.attempt("update-ref", f"refs/remotes/origin/{self.kept.branch}", tip)[0]:
            self.receive(mirror)  # Another ref is in the way.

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

    def complete(self, mirror: Mirror, lfs_listing: str | None = None) -> list[str]:
        """Check out its Git LFS files and its submodules. Returns what is missing, and why."""
        missing, base = [], f"origin/{mirror.repository.development}"
        try:
            large_files.check_out(mirror, self.machine, self.spot, base, lfs_listing)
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

    def require_own_branch(self, *, staging: bool = False, message: str = "") -> Status:
        if (status := self.status(staging=staging, message=message)).branch != self.kept.branch:
            raise Refused(
                f"the clone is not on {self.kept.branch}", hint=f"bring your work there: git switch {self.kept.branch}"
            )
        return status


def owners(mirror: Mirror) -> dict[str, str]:
    """The ids of the items that have a clone, by their branches."""
    kept = KEPT.all(mirror.session.state)
    return {each.branch: each.item_id for name, each in kept.items() if name.startswith(mirror.repository.id)}


def branch_of(mirror: Mirror, item: Item) -> str:
    """The one that its next run works on."""
    kept = KEPT.get(mirror.session.state, f"{mirror.repository.id}-{item.id}")
    return kept.branch if kept else branch_for(mirror, item)


def branch_for(mirror: Mirror, item: Item) -> str:
    """The plain name may be a renumbered item's, or hold what an earlier board with this key left unmerged."""
    plain, own = TASK_BRANCHES + item.ref, f"{TASK_BRANCHES}{item.ref}-{item.id}"
    if plain in owners(mirror) or mirror.tip(own) or any(name.startswith(f"{plain}/") for name in mirror.tips()):
        return own
    if (tip := mirror.tip(plain)) and mirror.lacks(mirror.repository.development, tip):
        last_worked_on = datetime.fromtimestamp(min(mirror.objects.commit(tip).commit_time, 2**35), UTC)
        return own if stamp(last_worked_on) < (item.created or "") else plain
    return plain
