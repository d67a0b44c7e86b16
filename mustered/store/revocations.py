"""The ids of the keys and rights that were revoked, kept outside the state so that no backup brings them back."""

import sqlite3
from collections.abc import Iterator
from contextlib import suppress

from mustered.model.errors import Unreachable
from mustered.model.findings import Finding, Level
from mustered.store.disk.sqlite import get_meta, set_meta
from mustered.store.git import git, publish
from mustered.store.git.git import GitFailed
from mustered.store.git.remotes import Outcome, Remote
from mustered.store.session import Session
from mustered.store.state import copied_workspace, revoked_ids, state
from mustered.store.workspace import Workspace, read_ref

_OWN, _FETCHED = "refs/mustered/revoked/", "refs/mustered/fetched-revoked/"
"""Each installation has NAME/all. NAME/led is the same list, as it last was while the installation led."""
_KEPT, _SENT, _REFUSED = "revocations kept", "revocations sent", "revocations refused"
_STARTED = "revocations started"
_RETRY_SECONDS = 300


def start(session: Session) -> None:
    """From here on there is a list even while it is empty, so that a missing list means a lost one."""
    if not get_meta(session.state, _STARTED):
        set_meta(session.state, _STARTED, "yes")
        set_meta(session.state, _KEPT, "")
        set_meta(session.state, _SENT, "")
    keep(session)


def keep(session: Session) -> None:
    """Under the write lock. In a ref they outlast the state."""
    db, workspace, name = session.state, session.workspace, state.installation(session.state)
    refs = [f"{_OWN}{name}/all", *[f"{_OWN}{name}/led"] * (session.view.settings.leader == name)]
    if get_meta(db, _KEPT) == f"{refs[-1]} {revoked_ids.count(db)}":
        return
    if earlier := _listed(workspace, refs[0]):  # The state may have been put back to an older copy.
        revoked_ids.add(db, earlier)
    if (ids := revoked_ids.every(db)) or get_meta(db, _STARTED):
        commit = git.note(workspace.git_dir, "\n".join(["Revoked\n", *ids]), session.now)
        for ref in refs:
            publish.set_own_ref(workspace, ref, commit)
    set_meta(db, _KEPT, f"{refs[-1]} {len(ids)}")


def is_unsent(remote: Remote, db: sqlite3.Connection) -> bool:
    kept, number = get_meta(db, _KEPT) or "", revoked_ids.count(db)
    is_sent = kept.endswith(f" {number}") and get_meta(db, _SENT) == f"{kept} {remote.url}"
    is_idle_copy = get_meta(db, copied_workspace.COPY_OF) and not kept.startswith(
        f"{_OWN}{state.installation(db)}/led "
    )
    return bool(number or get_meta(db, _STARTED)) and not (is_sent or is_idle_copy)


def send(remote: Remote, db: sqlite3.Connection) -> None:
    """What `keep` has kept. On the remote it outlasts the machine."""
    kept, own = get_meta(db, _KEPT), f"{_OWN}{state.installation(db)}/"
    attempt = f"{kept} {remote.workspace.clock().timestamp() // _RETRY_SECONDS}"
    if is_unsent(remote, db) and get_meta(db, _REFUSED) != attempt:
        refs = {
            own + name: commit for name in ("all", "led") if (commit := read_ref(remote.workspace.git_dir, own + name))
        }
        with suppress(GitFailed, Unreachable):
            outcome = remote.replace_own(refs) if refs else None
            set_meta(db, _REFUSED, attempt if outcome is Outcome.DECLINED else "")
            if outcome is Outcome.ACCEPTED:
                set_meta(db, _SENT, f"{kept} {remote.url}")


def findings(session: Session) -> Iterator[Finding]:
    if get_meta(session.state, _REFUSED):
        text = "the remote refuses the list of revoked keys, so a restore on another machine would leave out every key"
        yield Finding(Level.NOTE, "backups", text, f"let this clone push to {_OWN}")


def fetch(remote: Remote) -> None:
    remote.fetch_refs(_OWN, _FETCHED)


def since_backup_of(workspace: Workspace, installation: str, *, led: bool) -> set[str]:
    """By that installation, by its successors, or in this clone. A leader's copy that never led was only a trial."""
    return _listed(workspace, _OWN, f"{_FETCHED}{installation}/all", f"{_FETCHED}*/{'led' if led else 'all'}")


def has_list(workspace: Workspace, saved: sqlite3.Connection, installation: str, *, fetched: bool) -> bool:
    """One that lacks what the `saved` state had revoked already is evidently not kept up."""
    refs = [f"{prefix}{installation}/all" for prefix in (_OWN, *[_FETCHED] * fetched)]
    return any(read_ref(workspace.git_dir, ref) for ref in refs) and _listed(workspace, *refs) >= set(
        revoked_ids.every(saved)
    )


def _listed(workspace: Workspace, *refs: str) -> set[str]:
    return set(git.run(workspace.git_dir, "for-each-ref", "--format=%(body)", *refs).split())
