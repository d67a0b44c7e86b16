"""Teammates may each serve their own clone, so one installation, the leader, runs the daemon and the queue."""

import socket

from mustered.model.errors import Refused
from mustered.model.names import new_id, slugify
from mustered.store.database import get_meta
from mustered.store.session import Session

CURSOR = "cursor"
"""The state's note of the last commit that was turned into wake-ups."""


class NotLeader(Refused):
    code = "not_leader"

    def __init__(self, leader: str) -> None:
        super().__init__(
            f"the installation {leader} leads this workspace, and agents are woken there",
            hint="use its server, or move the lead here with: mustered serve --take-over",
        )


def installation(session: Session) -> str:
    """This clone's name, made on first use."""
    if not get_meta(session.state, "installation"):
        name = f"{slugify(socket.gethostname().partition('.')[0], 'host')[:20]}-{new_id(4)}"
        session.state.execute("INSERT OR IGNORE INTO meta VALUES ('installation', ?)", (name,))
    return get_meta(session.state, "installation") or ""


def other_leader(session: Session) -> str | None:
    leader = session.view.settings.leader
    return leader if leader and leader != installation(session) else None


def require_lead(session: Session) -> None:
    if leader := other_leader(session):
        raise NotLeader(leader)
