"""A plan as its approval shows it."""

from collections.abc import Sequence
from enum import StrEnum

from mustered.model.frozen import frozen


class PlanStatus(StrEnum):
    WAITING = "waiting"
    """For a person's approval."""
    DRAFTING = "drafting"
    """Its planner is at work on it."""
    CHANGES_REQUESTED = "changes_requested"
    CLEAR = "clear"
    """No task of it waits for an approval."""


@frozen
class PlannedTask:
    ref: str
    name: str
    title: str
    description: str
    assignee: str | None
    skill: str | None
    after: Sequence[str]
    """The open items that it waits for."""
    blocked_by: Sequence[str]
    """Its own links, to open and closed items."""
    needs_approval: bool
    starts: bool
    """An approval would start it at once."""


@frozen
class Plan:
    ref: str
    name: str
    title: str
    status: PlanStatus
    approver: str | None
    """The person whom it is put to. Any person may approve it."""
    planner: str | None
    version: str
    tasks: Sequence[PlannedTask]
    """The open ones, in the order that they would be done."""
