"""The ids of the keys and rights that were revoked, kept outside the state so that no backup brings them back."""

import sqlite3
from collections import Counter
from contextlib import suppress

from mustered.store import credentials, git, publish, records, state
from mustered.store.database import atomic, get_meta, set_meta
from mustered.store.git import GitFailed
from mustered.store.remotes import Remote
from mustered.store.workspace import Workspace, read_ref

_REFS = "refs/mustered/revoked/"
"""One for each installation. The ids are random, so they tell a reader nothing."""
_FETCHED = f"{_REFS}fetched/"
_KEPT, _SENT = "revocations kept", "revocations sent"


def keep(workspace: Workspace, db: sqlite3.Connection) -> None:
    """Under the write lock. In a ref they outlast the state."""
    if not (count := db.execute("SELECT count(*) FROM revocations").fetchone()[0]):
        return
    name = state.installation(db)
    if get_meta(db, _KEPT) != (version := f"{name} {count}"):
        ids = "\n".join(row[0] for row in db.execute("SELECT id FROM revocations"))
        publish.set_own_ref(
            workspace, _REFS + name, git.note(workspace.git_dir, f"Revoked\n\n{ids}", workspace.clock())
        )
        set_meta(db, _KEPT, version)


def send(remote: Remote, db: sqlite3.Connection) -> None:
    """On the remote they outlast the machine. One that refuses the ref is asked again at the next revocation."""
    ref = _REFS + state.installation(db)
    commit = read_ref(remote.workspace.git_dir, ref)
    if commit and get_meta(db, _SENT) != (version := f"{commit} {remote.url}"):
        with suppress(GitFailed):
            if remote.replace_own(ref, commit):
                set_meta(db, _SENT, version)


def known(workspace: Workspace, remote: Remote | None) -> dict[str, set[str]]:
    """What this clone and the remote have heard of, by installation."""
    if remote:
        remote.fetch_refs(_REFS, _FETCHED)
    listed = git.run(workspace.git_dir, "for-each-ref", "--format=%(refname:lstrip=-1) %(body)%00", _REFS)
    found: dict[str, set[str]] = {}
    for name, *ids in filter(None, map(str.split, listed.split("\0"))):
        found.setdefault(name, set()).update(ids)
    return found


def apply(db: sqlite3.Connection, ids: set[str]) -> Counter[str]:
    """Revokes them in an older state too. Returns how many of each kind it had."""
    with atomic(db):
        return Counter([*credentials.revoke_ids(db, ids), *records.revoke_ids(db, ids)])
