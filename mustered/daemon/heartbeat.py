"""The leader's chore of telling the remote that it is there."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

from mustered.model.errors import MusteredError
from mustered.model.findings import Finding, Level
from mustered.model.times import stamp
from mustered.store.disk.sqlite import get_meta, set_meta
from mustered.store.git import git, heartbeats, remotes
from mustered.store.git.remotes import Outcome, Remote
from mustered.store.session import Session
from mustered.store.state import state, sync_record
from mustered.store.workspace import Workspace, read_ref
from mustered.tracker.sync import leadership, shared_pauses, sync

_SENT, _SAID, _REFUSED = "heartbeat sent", "heartbeat said", "heartbeat refused"
_MESSAGE = "Alive [skip ci]"
_LAST = "refs/mustered/last-alive/"
_LOOK_SECONDS = 60.0


def chore(workspace: Workspace) -> float:
    now = workspace.clock()
    with state.opened(workspace) as db:
        is_recent = stamp(now - heartbeats.EVERY) < (get_meta(db, _SENT) or "") <= stamp(now)
        message = _MESSAGE + shared_pauses.for_a_heartbeat(db)
        is_due = not is_recent or message != get_meta(db, _SAID)
        if is_due and sync_record.load(db).approved_url and sync.is_enabled(workspace):
            set_meta(db, _SENT, stamp(now))
            set_meta(db, _SAID, message)
            with suppress(MusteredError):  # Sync reports a remote that is out of reach.
                is_taken = _send(remotes.require(workspace), state.installation(db), message, now)
                set_meta(db, _REFUSED, "" if is_taken else stamp(now))
    return _LOOK_SECONDS


def _send(remote: Remote, name: str, message: str, now: datetime) -> bool:
    """Some remotes take only branches, and some of those take no forced push."""
    git_dir, branch = remote.workspace.git_dir, heartbeats.BRANCHES + name
    beat = git.note(git_dir, message, now)
    if any(remote.replace_own({ref: beat}) is Outcome.ACCEPTED for ref in (heartbeats.REFS + name, branch)):
        return True
    remote.fetch_refs(heartbeats.BRANCHES, _LAST)
    last = read_ref(git_dir, _LAST + name)
    return bool(last) and remote.replace_own({branch: git.note(git_dir, message, now, last)}) is Outcome.ACCEPTED


def findings(session: Session) -> Iterator[Finding]:
    if get_meta(session.state, _REFUSED) and not leadership.other_leader(session):
        text = "the remote refuses this leader's heartbeat, so other clones cannot tell whether it runs"
        yield Finding(Level.FAULT, "sync", text, f"let this clone push to {heartbeats.REFS} or {heartbeats.BRANCHES}")
