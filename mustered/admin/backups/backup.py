"""Making a backup, also while the server runs."""

import json
import re
import shutil
import sqlite3
from contextlib import ExitStack, suppress
from dataclasses import asdict
from pathlib import Path

from mustered.admin.backups import archive, task_work
from mustered.admin.backups.archive import Manifest
from mustered.admin.encryption_keys import OAUTH
from mustered.model.errors import MusteredError, Refused
from mustered.model.frozen import frozen
from mustered.model.runs import RunStatus
from mustered.model.settings import PROPOSALS
from mustered.model.times import stamp
from mustered.runs import endings, queue
from mustered.store import revocations
from mustered.store.disk import temporary_folders
from mustered.store.disk.locks import locked
from mustered.store.disk.sqlite import atomic, delete_meta
from mustered.store.git import checkouts, git, remotes
from mustered.store.git.board_lfs import save_content
from mustered.store.session import DAEMON, Session
from mustered.store.state import outbox_messages, runs, state
from mustered.store.transaction import Transaction
from mustered.store.workspace import Workspace
from mustered.tracker.sync import leadership, sync

_REFS = (f"refs/heads/{PROPOSALS}*", "refs/mustered/rejected/*", "refs/mustered/curso[r]")
"""As globs, since git refuses a named ref that is missing. Without a wildcard, it would take the last for a folder."""


@frozen
class Saved:
    file: str
    notes: list[str]


def save(workspace: Workspace, target: Path, *, move: bool = False) -> Saved:
    """`target` is a new file, or a folder. With `move`, this installation retires once the backup is on the disk."""
    require_history(workspace)
    if not move:
        with suppress(MusteredError, OSError, sqlite3.Error):  # A backup matters most where the disk is failing.
            _list_revocations(workspace)
    with ExitStack() as held:
        if move:
            if not held.enter_context(locked(leadership.dispatch_lock(workspace), wait=False)):
                raise Refused("the server is running, so its work would go on here too", hint="stop it first")
            held.enter_context(locked(workspace.private / "daemon.lock"))
        session = held.enter_context(Session.open(workspace, DAEMON))
        name = f"mustered-{state.installation(session.state)}-{session.now:%Y%m%dT%H%M%SZ}.tar.gz"
        file = (target / name if target.is_dir() else target).absolute()
        _require_outside_checkout(file)
        with archive.writing(file) as tar, temporary_folders.folder(workspace.caches) as staging:
            _gather(session, staging, move)
            for part in sorted(staging.iterdir()):
                tar.add(part, part.name)
            task_work.add_commits(session, tar, staging)
            notes = list(task_work.add_clones(session, tar))
        if move:
            _retire(session)
    checkout = checkouts.find(workspace)
    if checkout and git.run(checkout.root, "--no-optional-locks", "status", "--porcelain", "--untracked-files=normal"):
        notes.append(f"Uncommitted changes in {checkout.root} are not in the backup.")
    return Saved(str(file), notes)


def require_history(workspace: Workspace) -> None:
    if (workspace.git_dir / "shallow").exists():
        raise Refused("a shallow clone lacks the history that a backup needs", hint="run: git fetch --unshallow")


def _require_outside_checkout(file: Path) -> None:
    if not file.parent.is_dir():
        raise Refused(f"{file.parent} is not a folder")
    # Git says 1 only for a path in a checkout that it does not ignore.
    asked = git.attempt(file.parent, "check-ignore", "--quiet", str(file), env={"GIT_LITERAL_PATHSPECS": "0"})
    if asked.returncode == 1:
        raise Refused(
            f"{file.parent} is in a git checkout, where a commit could publish the backup's chats and transcripts",
            hint="name a folder outside it",
        )


def _gather(session: Session, folder: Path, is_move: bool) -> None:
    """The state goes first, so that the bundle has every commit that the state knows of."""
    workspace = session.workspace
    state.copy(state.file(workspace), folder / archive.STATE)
    if (workspace.private / OAUTH).exists():
        (folder / OAUTH).parent.mkdir(mode=0o700)
        state.copy(workspace.private / OAUTH, folder / OAUTH)
    with suppress(FileNotFoundError):
        shutil.copy(workspace.private / archive.NUMBERS, folder)
    bundle = str(folder / archive.BOARD)
    git.run(workspace.git_dir, "bundle", "create", "--quiet", bundle, workspace.ref, *(f"--glob={g}" for g in _REFS))
    save_content(workspace, folder)
    head = git.run(workspace.git_dir, "bundle", "list-heads", bundle, workspace.ref).split()[0]
    remote = remotes.require(workspace) if sync.is_enabled(workspace) else None
    url = address(remote) if remote else None
    other = remote.branch if remote and remote.branch != workspace.branch else None
    name = state.installation(session.state)
    manifest = Manifest(archive.FORMAT, stamp(session.now), name, workspace.branch, head, url, is_move, other)
    (folder / archive.MANIFEST).write_text(json.dumps(asdict(manifest), indent=2))


def address(remote: remotes.Remote) -> str:
    """As it would work from another folder, and without a login that is written into it."""
    git_dir = remote.workspace.git_dir
    url = git.run(git_dir, "remote", "get-url", "--push", remote.name)
    if ":" in url.partition("/")[0]:
        return re.sub(r"^(https?://)[^/]*@", r"\1", url)
    return ((checkouts.main_root(git_dir) or git_dir) / url).resolve().as_uri()


def _list_revocations(workspace: Workspace) -> None:
    """A restore trusts the backup's keys only where it finds this installation's list, so that must exist by then."""
    Transaction.run(workspace, DAEMON, revocations.start)
    if sync.is_enabled(workspace):
        with state.opened(workspace) as db:
            revocations.send(remotes.require(workspace), db)


def _retire(session: Session) -> None:
    """Under a new name this clone no longer leads, which it knows without asking a remote."""
    db = session.state
    with atomic(db):
        for run in runs.find(db, RunStatus.RUNNING, *queue.WAITING):
            endings.end(session, run, RunStatus.CANCELLED, "The server moved to another machine, and this run with it.")
        outbox_messages.drop_waiting(db)
        delete_meta(db, leadership.CURSOR)
        state.rename(db)
