"""Teammates may each serve their own clone, so one installation, the leader, runs the daemon and the queue."""

import math
from pathlib import Path
from typing import TYPE_CHECKING

from mustered.files import paths
from mustered.model.errors import MusteredError, Refused, Unreachable
from mustered.model.settings import Settings
from mustered.store.disk import wait_limits
from mustered.store.disk.locks import is_locked, locked
from mustered.store.disk.sqlite import get_meta
from mustered.store.git import heartbeats
from mustered.store.session import Session
from mustered.store.state.copied_workspace import COPY_OF
from mustered.store.state.state import installation
from mustered.store.workspace import Workspace

if TYPE_CHECKING:
    from mustered.store.transaction import Transaction

CURSOR = "cursor"
"""The state's note of the last commit that was turned into wake-ups."""
_ASKING_SECONDS = 4
"""For the remote, while a person waits."""


class NotLeader(Refused):
    code = "not_leader"

    def __init__(self, leader: str, aside: str = "", why: str | None = None) -> None:
        super().__init__(
            why or f"the installation {leader} leads this workspace, and agents are woken there{aside}",
            hint="use its server, or move the lead here with: mustered serve --take-over",
        )


def other_leader(session: Session) -> str | None:
    return session.other_leader


def copy_notice(session: Session) -> str | None:
    if (leader := other_leader(session)) and leader == get_meta(session.state, COPY_OF):
        return f"this folder is a copy of the installation {leader}, which leads this workspace, so no agent runs here"
    return None


def name_this_leader(tx: "Transaction") -> None:
    from mustered.tracker.sync import shared_pauses

    name = installation(tx.state)
    if other_leader(tx):
        shared_pauses.take_over(tx)
    tx.edit(paths.SETTINGS, {"leader": name})
    tx.say("Mustered", f"run the daemon on {name}")


def require_lead(session: Session) -> None:
    if leader := other_leader(session):
        raise NotLeader(leader, why=heartbeats.warning(session.state, session.view.settings) or copy_notice(session))


def confirm_lead(session: Session, did: str) -> None:
    """Another clone may have taken the lead since the last fetch. Call this last: a slow remote must delay no pause."""
    try:
        with wait_limits.within(math.inf if session.caller.is_system else _ASKING_SECONDS):
            leader = _leader_on_the_remote(session.workspace)
    except MusteredError as error:
        raise Unreachable(
            f"{did} on this clone only, which may no longer lead: {error.message}",
            hint="try again, or use the leader's server",
        ) from None
    if leader and leader != installation(session.state):
        raise NotLeader(leader, f"; this {did} on this clone only")


def _leader_on_the_remote(workspace: Workspace) -> str | None:
    from mustered.store import workspace_discovery
    from mustered.store.git import remotes
    from mustered.store.git.board_changes import Differences
    from mustered.store.git.objects import Objects
    from mustered.tracker.sync import sync

    workspace = workspace_discovery.main_line(workspace)
    if not sync.is_enabled(workspace):
        return None
    with locked(workspace.private / "sync.lock"):
        tip = remotes.require(workspace).fetch()
    settings = Differences(Objects(workspace.git_dir)).content(tip, paths.SETTINGS) if tip else None
    return settings.leader if isinstance(settings, Settings) else None


def dispatch_lock(workspace: Workspace) -> Path:
    return workspace.private / "dispatch.lock"


def serving_lock(workspace: Workspace) -> Path:
    return workspace.private / "serving.lock"


def is_serving(workspace: Workspace) -> bool:
    """Whether that server also does the chores. One that hosts a single run in a terminal does not."""
    return is_locked(serving_lock(workspace))


def is_dispatching(workspace: Workspace) -> bool:
    """Whether a server on this clone is there to start runs."""
    return is_locked(dispatch_lock(workspace))
