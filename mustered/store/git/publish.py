"""Moving a branch to a new commit, safely beside a person's own git commands and through crashes.

The caller holds the write lock. An intent file records the move, and hard links to it are git's own
`index.lock` and ref lock: a lock file is ours only if it is that same file.
"""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path

from mustered.model.errors import Busy
from mustered.model.frozen import frozen
from mustered.store.disk import moved_workspace, wait_limits
from mustered.store.disk.disk_errors import Unfinished
from mustered.store.disk.locks import WRITE_LOCK, locked, replace_durably, sync
from mustered.store.git import checkout_updates, checkouts, git, packs
from mustered.store.git.checkouts import Checkout
from mustered.store.git.objects import Objects
from mustered.store.workspace import Workspace, read_ref

PATIENCE_SECONDS = 3.0
_COMMIT_EXIT_SECONDS = 1.0


class BranchMoved(Exception):
    """Someone else committed first, so the change has to be built again."""


@frozen
class Intent:
    branch: str
    old: str | None
    new: str


@contextmanager
def write_lock(workspace: Workspace) -> Iterator[None]:
    moved_workspace.refuse(workspace.git_dir)
    with locked(workspace.private / WRITE_LOCK):
        wait_limits.require_client()
        finish_interrupted(workspace)
        packs.unpin(workspace)
        yield


def publish(workspace: Workspace, objects: Objects, old: str | None, new: str) -> None:
    intent = Intent(workspace.branch, old, new)
    _sync_objects(workspace)
    replace_durably(workspace.intent, json.dumps(asdict(intent)).encode(), workspace.private / "scratch")
    try:
        checkout = _take_locks(workspace)
        if read_ref(workspace.git_dir, workspace.ref) != old:
            raise BranchMoved
        wanted = _prepare(objects, checkout, intent, resuming=False)
        if checkout:
            sync((workspace.git_dir / workspace.ref).parent)  # The lock there tells that files may have changed.
        else:
            _shield_in_mirror(objects, workspace.ref)
        wait_limits.land()
    except BaseException as error:
        with suppress(OSError):
            _release(workspace)
        # Where the disk refuses even that, the next command finds the lock, and finishes the change.
        if _is_ours(workspace, _lock_files(workspace, None)[0]) and read_ref(workspace.git_dir, workspace.ref) == old:
            raise _unfinished(error) from error
        raise
    # From here on the change only goes forward: after any failure the intent stays, to be finished.
    try:
        _apply(workspace, objects, checkout, intent, wanted)
    except Exception as error:
        raise _unfinished(error) from error
    with suppress(OSError):  # The change is made, and the next command lets go of what is left.
        _release(workspace)


def _unfinished(cause: BaseException) -> Unfinished:
    message = f"the change is recorded, and is finished as soon as this is put right, so do not repeat it: {cause}"
    return Unfinished(message, hint="any command finishes it, and git is locked until then")


def set_own_ref(workspace: Workspace, ref: str, commit: str) -> None:
    """For a ref that nobody else moves. Git's way would leave its lock behind if this process died."""
    _sync_objects(workspace)
    _write_ref(workspace, ref, commit)


def _sync_objects(workspace: Workspace) -> None:
    """libgit2 syncs an object and its folder, but not the name of a new folder."""
    sync(workspace.git_dir / "objects")


def _write_ref(workspace: Workspace, ref: str, commit: str) -> None:
    file = workspace.git_dir / ref
    file.parent.mkdir(parents=True, exist_ok=True)
    replace_durably(file, f"{commit}\n".encode(), workspace.private / "scratch")
    if not ref.startswith("refs/heads/") or ref.count("/") > 2:
        sync(*(workspace.git_dir / folder for folder in Path(ref).parents[1:-1]))


def finish_interrupted(workspace: Workspace) -> None:
    """Complete the write of a process that died. One that had not yet got its locks changed nothing."""
    if not workspace.intent.exists():
        return
    intent = Intent(**json.loads(workspace.intent.read_bytes()))
    workspace = workspace.on(intent.branch)
    started = _is_ours(workspace, _lock_files(workspace, None)[0])
    if started and read_ref(workspace.git_dir, workspace.ref) == intent.old:
        objects = Objects(workspace.git_dir)
        checkout = _take_locks(workspace)
        _apply(workspace, objects, checkout, intent, _prepare(objects, checkout, intent, resuming=True))
    elif started and (checkout := checkouts.find(workspace)):
        _outwait_commits(checkout)
    _release(workspace)


def _prepare(objects: Objects, checkout: Checkout | None, intent: Intent, *, resuming: bool) -> checkout_updates.Plan:
    if checkout is None:
        return checkout_updates.Plan()
    wanted = checkout_updates.plan(objects, checkout, list(objects.diff(intent.old, intent.new)), resuming=resuming)
    checkout_updates.prepare(checkout, wanted)
    return wanted


def _apply(
    workspace: Workspace, objects: Objects, checkout: Checkout | None, intent: Intent, wanted: checkout_updates.Plan
) -> None:
    if checkout:
        checkout_updates.replace_files(objects, checkout, wanted)
        checkout_updates.replace_index(checkout)
    _write_ref(workspace, workspace.ref, intent.new)
    with suppress(OSError):
        _append_reflogs(workspace, objects, checkout, intent)
    if checkout:
        _outwait_commits(checkout)


def _lock_files(workspace: Workspace, checkout: Checkout | None) -> list[Path]:
    """In the order they are taken, which is git's own."""
    ref_lock = workspace.git_dir / f"{workspace.ref}.lock"
    return [checkout.git_dir / "index.lock", ref_lock] if checkout else [ref_lock]


def _take_locks(workspace: Workspace) -> Checkout | None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        checkout = checkouts.find(workspace)
        obstacle = _try_locks(workspace, checkout)
        # The person may have switched branches just before the index was ours.
        if obstacle is None and checkouts.find(workspace) == checkout:
            return checkout
        _drop_locks(workspace)
        if obstacle and time.monotonic() > deadline:
            raise obstacle
        time.sleep(0.005)


def _try_locks(workspace: Workspace, checkout: Checkout | None) -> Busy | None:
    for lock in _lock_files(workspace, checkout):
        if checkout and (operation := checkout.operation()):
            return Busy(
                f"a git {operation} is in progress in {checkout.root}",
                hint=f"finish it, or run `git {operation} --abort`, then try again",
            )
        try:
            lock.parent.mkdir(parents=True, exist_ok=True)
            os.link(workspace.intent, lock)
        except (FileExistsError, FileNotFoundError):
            if not _is_ours(workspace, lock):
                return Busy(
                    f"another git process holds {lock}",
                    hint="let it finish and try again; if no git is running, delete that file",
                )
    return None


def _is_ours(workspace: Workspace, lock: Path) -> bool:
    with suppress(FileNotFoundError):
        return lock.samefile(workspace.intent)
    return False


def _drop_locks(workspace: Workspace) -> list[Path]:
    common = workspace.git_dir
    locks = (*_lock_files(workspace, None), common / "index.lock", *common.glob("worktrees/*/index.lock"))
    ours = [lock for lock in locks if _is_ours(workspace, lock)]
    for lock in ours:
        lock.unlink()
    return ours


def _release(workspace: Workspace) -> None:
    # A lock that outlasted the intent through a power cut would be nobody's.
    sync(*(lock.parent for lock in _drop_locks(workspace) if lock.parent.exists()))
    workspace.intent.unlink()


def _append_reflogs(workspace: Workspace, objects: Objects, checkout: Checkout | None, intent: Intent) -> None:
    if checkout is None:
        return
    commit = objects.commit(intent.new)
    who, subject = commit.committer, commit.message.partition("\n")[0]
    line = f"{intent.old or '0' * 40} {intent.new} {who.name} <{who.email}> {who.time} +0000\tmustered: {subject}\n"
    for log in (workspace.git_dir / "logs" / workspace.ref, checkout.git_dir / "logs" / "HEAD"):
        log.parent.mkdir(parents=True, exist_ok=True)
        with log.open("ab") as file:
            file.write(line.encode())


def _outwait_commits(checkout: Checkout) -> None:
    """`git commit` reads the index before it locks it. One that is running now would commit the old index."""
    import psutil

    inside = f"{checkout.root}/"

    def is_commit_here(process: psutil.Process) -> bool:
        with suppress(psutil.Error, OSError):
            # Every write asks this of every process, and a folder is far quicker to learn than a name.
            if f"{process.cwd()}/".startswith(inside) and process.name() == "git":
                return "commit" in process.cmdline() and process.status() != psutil.STATUS_ZOMBIE
        return False

    try:
        running = list(filter(is_commit_here, psutil.process_iter()))
    except OSError:
        time.sleep(0.05)
        return
    # Inside a git hook, the commit that runs the hook is waiting for us.
    running = [process for process in running if process not in psutil.Process().parents()]
    deadline = time.monotonic() + _COMMIT_EXIT_SECONDS
    while any(map(is_commit_here, running)) and time.monotonic() < deadline:
        time.sleep(0.002)


def _shield_in_mirror(objects: Objects, ref: str) -> None:
    """In a mirror clone, a plain `git fetch` would force the remote's branch on ours, unpushed commits and all.

    This lets it move the branch only forward. Of two refspecs that lead to it, git follows the first."""
    for remote in objects.repo.remotes:
        specs = (remote.get_refspec(n) for n in range(remote.refspec_count))
        spec = next((each for each in specs if each.string in remote.fetch_refspecs and each.dst_matches(ref)), None)
        if spec and spec.force:
            key = f"remote.{remote.name}.fetch"
            # As a pattern, or a fetch would fail until the remote has the branch.
            forward = ":".join(name.replace("/", "/*", 1) for name in (spec.rtransform(ref), ref))
            git.run(objects.git_dir, "config", "--fixed-value", "--replace-all", key, forward, spec.string)
            git.run(objects.git_dir, "config", "--add", key, spec.string)
