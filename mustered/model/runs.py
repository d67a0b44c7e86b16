"""A run is one spell of an agent's work on one item."""

from dataclasses import dataclass
from enum import StrEnum


class RunStatus(StrEnum):
    QUEUED = "queued"
    HELD = "held"
    RUNNING = "running"
    COMPLETED = "completed"
    EXPIRED = "expired"
    CANCELLED = "cancelled"


class Why(StrEnum):
    ASSIGNED = "assigned"
    CHANGED = "changed"
    MENTIONED = "mentioned"
    UNBLOCKED = "unblocked"
    DEFINITION_OF_DONE = "definition_of_done"


@dataclass(frozen=True)
class Trigger:
    why: Why
    text: str


@dataclass(frozen=True)
class Run:
    id: str
    status: RunStatus
    agent_id: str
    agent: str
    item_id: str
    ref: str
    reasons: tuple[Trigger, ...]
    queued: str
    not_before: str
    """The end of the quiet period."""
    after_run: str | None = None
    """Another agent's run, whose changes go out when it ends."""
    started: str | None = None
    expires: str | None = None
    session: str | None = None
    briefed_from: str | None = None
    ended: str | None = None
    reply: str | None = None
