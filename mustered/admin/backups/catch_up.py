"""Bringing a backup's state in line with its remote, and with what was revoked since, before it is installed."""

import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta

from mustered.admin.backups import backup
from mustered.admin.backups.archive import Manifest
from mustered.model.errors import MusteredError, Refused, Unconfirmed
from mustered.model.times import parse_stamp, stamp
from mustered.store import revocations
from mustered.store.disk.sqlite import get_meta
from mustered.store.git import git, remotes, rewrites
from mustered.store.session import DAEMON, Caller, Session
from mustered.store.state import lent_keys, revoked_ids, sync_record
from mustered.store.state.records import OPERATORS
from mustered.store.transaction import Transaction
from mustered.store.workspace import Workspace
from mustered.tracker.sync import leadership

_IF_RIGHT = "if that is right, pass --yes"
_LONGEST_SYNC = timedelta(seconds=git.NETWORK_SECONDS)
"""A commit that was made during the push was not in it."""


def agree_on_remote(workspace: Workspace, saved: sqlite3.Connection, manifest: Manifest, *, yes: bool) -> None:
    """The remote is how the old machine learns that the lead has moved, so a board that synced goes on syncing."""
    remote = remotes.find(workspace) if manifest.remote else None
    branch = manifest.remote_branch or manifest.branch
    if remote and (backup.address(remote), remote.branch) != (manifest.remote, branch) and not yes:
        raise Unconfirmed(
            f"the backup's board synced with {branch} of {manifest.remote}, "
            f"and this clone would push it to {remote.branch} of {remote.url}",
            hint=_IF_RIGHT,
        )
    met = remote.label if remote and sync_record.load(saved).met and not yes else None
    sync_record.save(saved, sync_record.SyncRecord(remote.url if remote else None, met=met))


@contextmanager
def asking_remote() -> Iterator[None]:
    try:
        yield
    except Unconfirmed as error:
        raise Unconfirmed(f"the state was not restored: {error.message}", hint=_IF_RIGHT) from None
    except MusteredError as error:
        raise Refused(
            f"the state was not restored, since the remote must say who leads and what was revoked: {error.message}",
            hint="give git access to it here and restore again; "
            "if it is gone for good, first run: git remote remove origin",
        ) from None


def last_whole_sync(saved: sqlite3.Connection) -> datetime | None:
    record = sync_record.load(saved)
    return parse_stamp(record.synced) if record.synced and not record.trouble else None


def note_shared(workspace: Workspace, saved: sqlite3.Connection, manifest: Manifest, synced: datetime | None) -> None:
    """A purge shows by what the remote once had. The first release noted only when it last synced."""
    if synced and not rewrites.knows_shared(saved):
        before = f"--before={stamp(synced - _LONGEST_SYNC)}"
        if commit := git.run(workspace.git_dir, "rev-list", "-1", "--first-parent", before, manifest.head):
            rewrites.note_shared(saved, commit)


def revoke_again(
    workspace: Workspace, saved: sqlite3.Connection, manifest: Manifest, *, keep_keys: bool
) -> Iterator[str]:
    """Before the state is installed, so that a restore that is cut off revives nothing either."""
    Transaction.run(workspace, DAEMON, revocations.start)
    has_asked = False
    if remote := remotes.find(workspace):
        # A board that had not synced by then may have since. Or the remote is only the code's, and out of reach.
        with asking_remote() if manifest.remote else suppress(MusteredError):
            revocations.fetch(remote)
            has_asked = True
    is_known = manifest.is_move or revocations.has_list(workspace, saved, manifest.installation, fetched=has_asked)
    led = get_meta(saved, leadership.CURSOR) is not None
    left_out = revoked_ids.apply(saved, revocations.since_backup_of(workspace, manifest.installation, led=led))
    doubted = Counter[str]() if is_known or keep_keys else revoked_ids.withhold_all(saved, _typist(workspace))
    lent_keys.forget_keyless(saved)
    if left_out:
        yield f"Left out, as used up or revoked since the backup: {_counted(left_out)}."
    if doubted:
        yield (
            f"No record of revocations was found, so these are left out: {_counted(doubted)}. Make them anew; or, if "
            f"nothing was revoked after {manifest.created}, restore again with --replace --keep-keys."
        )
    if (left_out + doubted)[OPERATORS.kind]:
        yield "`mustered operator list` shows who is left, and `mustered operator add HANDLE` adds one."


def _typist(workspace: Workspace) -> str | None:
    """Whoever restores has this machine's shell, and so could make themself an operator anyway."""
    with suppress(MusteredError), Session.open(workspace, Caller(None)) as session:
        return session.actor.id
    return None


def _counted(kinds: Counter[str]) -> str:
    return ", ".join(f"{kind} ({count})" for kind, count in sorted(kinds.items()))
