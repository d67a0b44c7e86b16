"""What a code host knows about a repository's pull requests."""

from dataclasses import dataclass, field
from enum import StrEnum


class PullState(StrEnum):
    OPEN = "open"
    MERGED = "merged"
    CLOSED = "closed"


class CheckOutcome(StrEnum):
    PENDING = "pending"
    PASSED = "passed"
    FAILED = "failed"


@dataclass(frozen=True)
class HostedPull:
    number: int
    url: str
    title: str
    head: str
    base: str
    head_commit: str
    state: PullState
    author: str
    merged_by: str | None
    merge_commit: str | None
    updated: str
    from_fork: bool
    """Anyone can open one from a fork, and name its branch as they like."""


@dataclass(frozen=True)
class Check:
    id: str
    """A check that is run again gets a new one."""
    name: str
    outcome: CheckOutcome
    summary: str
    url: str | None


@dataclass(frozen=True)
class Feedback:
    id: str
    author: str
    body: str
    url: str
    path: str | None = None
    line: int | None = None
    wants_changes: bool = False


@dataclass(frozen=True)
class AgentToken:
    token: str = field(repr=False)
    expires: str
    can_write: bool
    note: str
    """What it may do and why, in a sentence for the agent."""
