"""The leader's chore of telling the remote that it is there."""

from contextlib import suppress

from mustered.actions import syncing
from mustered.model.errors import MusteredError
from mustered.model.times import stamp
from mustered.store import git, heartbeats, remotes, state, sync_record
from mustered.store.database import get_meta, set_meta
from mustered.store.workspace import Workspace

_SENT = "heartbeat sent"
_LOOK_SECONDS = 60.0


def chore(workspace: Workspace) -> float:
    now = workspace.clock()
    with state.opened(workspace) as db:
        is_recent = stamp(now - heartbeats.EVERY) < (get_meta(db, _SENT) or "") <= stamp(now)
        if not is_recent and sync_record.load(db).approved_url and syncing.is_enabled(workspace):
            set_meta(db, _SENT, stamp(now))
            with suppress(MusteredError):  # Sync reports a remote that is out of reach.
                beat = git.note(workspace.git_dir, "Alive", now)
                remotes.require(workspace).replace_own({heartbeats.REFS + state.installation(db): beat})
    return _LOOK_SECONDS
