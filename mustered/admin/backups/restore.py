"""Restoring a backup. The state comes back under a new name, so that two machines never both believe they lead."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from pathlib import Path

from mustered.admin import encryption_keys
from mustered.admin.backups import archive, backup, catch_up, task_work
from mustered.admin.backups.archive import Manifest
from mustered.admin.encryption_keys import OAUTH
from mustered.automation.schedules import due_times
from mustered.code.task_clones.clones import KEPT, Kept
from mustered.daemon import commit_pass
from mustered.machines import run_folders
from mustered.model.errors import MusteredError, Refused
from mustered.model.frozen import frozen
from mustered.model.merge_queue import Cause
from mustered.model.runs import RunStatus
from mustered.model.settings import PROPOSALS
from mustered.runs import endings, queue
from mustered.store import workspace_discovery
from mustered.store.disk import temporary_folders
from mustered.store.disk.locks import locked
from mustered.store.disk.sqlite import atomic, delete_meta, is_sound
from mustered.store.git import git
from mustered.store.git.board_lfs import restore_content
from mustered.store.git.objects import Objects
from mustered.store.session import DAEMON, Session
from mustered.store.state import merge_queue, runs, sign_offs, state
from mustered.store.transaction import Transaction
from mustered.store.workspace import Workspace, read_ref
from mustered.tracker.sync import leadership, sync
from mustered.tracker.sync.rewritten_history import Choice


@frozen
class Choices:
    old_key: str | None = None
    without_secrets: bool = False
    replace: bool = False
    take_over: bool = False
    yes: bool = False
    """Agree to sync with a remote other than the backup's, or one that has lost the branch."""
    keep_keys: bool = False
    """Trust the backup's keys and rights, though it is not known what was revoked since."""


@frozen
class Restored:
    folder: str
    installation: str
    leads: bool
    notes: list[str]


def restore(file: Path, folder: Path, choices: Choices) -> Restored:
    """`folder` is a clone of the board, or a new folder. If a step fails, the state there is as it was."""
    with archive.reading(file) as (manifest, contents), closing(state.open_file(contents / archive.STATE)) as saved:
        notes = list(_unlock(saved, contents, choices))
        workspace = _workspace(folder, manifest, contents / archive.BOARD)
        synced = catch_up.last_whole_sync(saved)
        catch_up.agree_on_remote(workspace, saved, manifest, yes=choices.yes)
        name = state.rename(saved)
        with locked(leadership.dispatch_lock(workspace), wait=False) as is_free:
            if not is_free:
                raise Refused("a server is running on this clone", hint="stop it first")
            notes += _set_aside_if_unreadable(workspace) if choices.replace else ()
            old_name, old_clones, old_records, is_used = Session.run(workspace, DAEMON, _what_is_here)
            if is_used and not choices.replace:
                raise Refused(
                    "this clone has a state already, with keys, connections or runs",
                    hint="pass --replace, which keeps a copy of it",
                )
            _bring_commits(workspace, manifest, contents / archive.BOARD)
            catch_up.note_shared(workspace, saved, manifest, synced)
            notes += catch_up.revoke_again(workspace, saved, manifest, keep_keys=choices.keep_keys)
            with _installed(workspace, contents, keep_old=is_used) as kept:
                notes += _catch_up(workspace)
                leads = _resume(workspace, manifest, old_name, choices.take_over)
            with Session.open(workspace, DAEMON) as session:
                task_work.bring_clones(session, old_clones, old_records, contents / archive.CLONES)
                task_work.bring_commits(session, contents / archive.CODE, manifest.created)
    if is_used:
        notes.append(f"The state that was here is kept in {kept}.")
    if manifest.remote and not sync.is_enabled(workspace):
        notes.append("This clone has no remote, so the other clones do not know of it.")
    return Restored(str(folder.absolute()), name, leads, notes)


def _unlock(saved: sqlite3.Connection, contents: Path, choices: Choices) -> Iterator[str]:
    if lost := ", ".join(encryption_keys.rekey(saved, contents, choices.old_key).lost):
        if not choices.without_secrets:
            keys = (
                "neither this machine's key nor that one opens" if choices.old_key else "this machine's key cannot open"
            )
            raise Refused(
                f"{keys} these secrets: {lost}",
                hint="pass the old machine's key with --key-file; if it is lost, pass --without-secrets",
            )
        yield f"Enter these secrets again: {lost}."


def _workspace(folder: Path, manifest: Manifest, bundle: Path) -> Workspace:
    if not (folder.exists() and any(folder.iterdir())):
        folder.mkdir(parents=True, exist_ok=True)
        git.run(folder, "init", "--quiet", f"--initial-branch={manifest.branch}")
        restore_content(folder / ".git", bundle.parent)
        pull = ("pull", "--quiet", "--ff-only", str(bundle), f"refs/heads/{manifest.branch}")
        git.run(folder, *git.NO_HOOKS, *pull, env={"GIT_LFS_SKIP_DOWNLOAD_ERRORS": "1"})
        if manifest.remote:
            git.run(folder, "remote", "add", "--", "origin", manifest.remote)
        if manifest.remote_branch:
            git.run(folder, "config", f"branch.{manifest.branch}.merge", f"refs/heads/{manifest.remote_branch}")
    return workspace_discovery.main_line(workspace_discovery.find(folder))


def _set_aside_if_unreadable(workspace: Workspace) -> Iterator[str]:
    """A damaged state, or one that a newer Mustered wrote, cannot be copied or overwritten through SQLite."""
    with suppress(MusteredError, sqlite3.DatabaseError), closing(state.connect(workspace)) as db:
        if is_sound(db):
            return
    aside = _aside(workspace)
    aside.mkdir(mode=0o700)
    for file in workspace.private.glob(f"{archive.STATE}*"):
        file.rename(aside / file.name)
    yield f"The state that was here cannot be read. It is kept in {aside}."


def _aside(workspace: Workspace) -> Path:
    return workspace.private / f"replaced-{workspace.clock():%Y%m%dT%H%M%S.%fZ}"


def _what_is_here(session: Session) -> tuple[str, Path, dict[str, Kept], bool]:
    is_used = state.is_used(session.state)
    return state.installation(session.state), run_folders.clones(session), KEPT.all(session.state), is_used


def _bring_commits(workspace: Workspace, manifest: Manifest, bundle: Path) -> None:
    """What the old machine had not pushed is merged in. No branch that is here loses anything."""
    listed = git.run(workspace.git_dir, "bundle", "unbundle", str(bundle)).splitlines()
    if git.attempt(workspace.git_dir, "merge-base", manifest.head, workspace.head()).returncode:
        backup.require_history(workspace)
        raise Refused("the backup is of another board, or of a history that was rewritten", hint="name a new folder")
    restore_content(workspace.git_dir, bundle.parent)
    sync.bring_in(workspace, manifest.head, "backup")
    for commit, _, ref in (line.partition(" ") for line in listed):
        if ref.startswith((f"refs/heads/{PROPOSALS}", "refs/mustered/")) and not read_ref(workspace.git_dir, ref):
            git.run(workspace.git_dir, *git.NO_HOOKS, "update-ref", ref, commit)


@contextmanager
def _installed(workspace: Workspace, contents: Path, *, keep_old: bool) -> Iterator[Path]:
    """Yields the folder that holds what was replaced."""
    temporary_folders.sweep(workspace.private)
    with nullcontext(_aside(workspace)) if keep_old else temporary_folders.folder(workspace.private) as aside:
        _copy_state(workspace.private, aside)
        _copy_state(contents, workspace.private)
        try:
            yield aside
        except BaseException:
            _copy_state(aside, workspace.private)
            shutil.rmtree(aside)
            raise
    if (contents / archive.NUMBERS).exists() and not (workspace.private / archive.NUMBERS).exists():
        shutil.copy(contents / archive.NUMBERS, workspace.private)


def _copy_state(source: Path, target: Path) -> None:
    target.mkdir(mode=0o700, exist_ok=True)
    state.copy(source / archive.STATE, target / archive.STATE)
    (target / OAUTH).unlink(missing_ok=True)
    if (source / OAUTH).exists():
        (target / OAUTH).parent.mkdir(mode=0o700, exist_ok=True)
        state.copy(source / OAUTH, target / OAUTH)


def _catch_up(workspace: Workspace) -> list[str]:
    """What was purged from the remote since the backup is dropped here too."""
    with catch_up.asking_remote():
        did = sync.run(workspace, Choice.FOLLOW).did if sync.is_enabled(workspace) else []
    return [f"{line}." for line in did if line.startswith(("Followed", "Left out"))]


def _resume(workspace: Workspace, manifest: Manifest, replaced: str, take_over: bool) -> bool:
    """Takes the lead unasked only from an installation that is known to have stopped. Returns whether it leads."""
    leader = Session.run(workspace, DAEMON, lambda session: session.view.settings.leader)
    is_handed_over = manifest.is_move and leader == manifest.installation
    if not is_handed_over:
        Session.run(workspace, DAEMON, lambda session: _forget_what_is_done(session, manifest))
    if not (is_handed_over or leader in (None, replaced)):
        if take_over:
            commit_pass.tick(workspace, take_over=True)
        return take_over
    # No leader is left to tell first, so on a protected branch this commit can wait in a pull request as any other.
    Transaction.run(workspace, DAEMON, leadership.name_this_leader)
    if is_handed_over:
        Session.run(workspace, DAEMON, due_times.inherit)
    with suppress(MusteredError):  # The server syncs again, and the board shows what went wrong.
        if sync.is_enabled(workspace):
            sync.run(workspace)
    return True


def _forget_what_is_done(session: Session, manifest: Manifest) -> None:
    """The old machine may have gone on after the backup. Its receipts say which runs it got through."""
    db, objects, head = session.state, Objects(session.workspace.git_dir), session.view.head
    done = {Path(delta.path).stem for delta in objects.diff(manifest.head, head, under="runs")}
    with atomic(db):
        for run in runs.find(db, RunStatus.RUNNING, *queue.WAITING):
            if run.id in done:
                ended = endings.end(session, run, RunStatus.CANCELLED, "It ran after the backup.")
                runs.update(db, run.id, receipt=ended.status)
        # Someone may have taken one back since, which leaves no commit.
        merge_queue.refuse_all(db, Cause("the server was restored from a backup", "merge it again"))
        for sign_off in sign_offs.SIGN_OFFS.all(db).values():
            sign_offs.lapse(db, sign_off)
        if head != manifest.head:
            # The commits since were the old machine's to wake, so this one starts as any new leader does.
            delete_meta(db, leadership.CURSOR)
