"""Teammates may each serve their own clone, so one installation, the leader, runs the daemon and the queue."""

from pathlib import Path

from mustered.model.errors import Refused
from mustered.store.disk import locked
from mustered.store.session import Session
from mustered.store.state import installation
from mustered.store.workspace import Workspace

CURSOR = "cursor"
"""The state's note of the last commit that was turned into wake-ups."""


class NotLeader(Refused):
    code = "not_leader"

    def __init__(self, leader: str) -> None:
        super().__init__(
            f"the installation {leader} leads this workspace, and agents are woken there",
            hint="use its server, or move the lead here with: mustered serve --take-over",
        )


def other_leader(session: Session) -> str | None:
    leader = session.view.settings.leader
    return leader if leader and leader != installation(session.state) else None


def require_lead(session: Session) -> None:
    if leader := other_leader(session):
        raise NotLeader(leader)


def dispatch_lock(workspace: Workspace) -> Path:
    return workspace.private / "dispatch.lock"


def is_dispatching(workspace: Workspace) -> bool:
    """Whether a server on this clone is there to start runs."""
    with locked(dispatch_lock(workspace), wait=False) as is_free:
        return not is_free
