"""What a forge knows about a repository's pull requests."""

import json
from collections.abc import Callable
from dataclasses import field
from enum import StrEnum
from typing import Any
from urllib.parse import parse_qs

from mustered.model.errors import Invalid
from mustered.model.frozen import frozen


class PullState(StrEnum):
    OPEN = "open"
    MERGED = "merged"
    CLOSED = "closed"


class CheckOutcome(StrEnum):
    PENDING = "pending"
    PASSED = "passed"
    FAILED = "failed"


@frozen
class ForgePull:
    number: int
    url: str | None
    """None where Mustered keeps it."""
    title: str
    head: str
    base: str
    head_commit: str
    state: PullState
    author: str
    merged_by: str | None
    updated: str
    from_fork: bool
    """Anyone can open one from a fork, and name its branch as they like."""
    merged: str | None = None
    merge_commit: str | None = None


@frozen
class Check:
    id: str
    """A check that is run again gets a new one."""
    name: str
    outcome: CheckOutcome
    summary: str
    url: str | None
    is_flaky: bool = False
    """It passed only at the second try."""


@frozen
class Feedback:
    id: str
    author: str
    body: str
    url: str
    path: str | None = None
    line: int | None = None
    wants_changes: bool = False


class RemovalKind(StrEnum):
    MERGED = "merged"
    FAILED = "failed"
    """It conflicts, or its checks failed there."""
    BY_HAND = "by hand"
    OTHER = "other"


@frozen
class QueueRemoval:
    id: str
    kind: RemovalKind
    reason: str
    by: str


@frozen
class QueueStatus:
    """A pull request, and its forge's own merge queue."""

    number: int
    id: str
    is_required: bool
    """Its base branch has such a queue."""
    is_queued: bool
    removal: QueueRemoval | None
    """The last time that it left the queue."""


@frozen
class AgentToken:
    token: str = field(repr=False)
    expires: str
    can_write: bool
    note: str
    """What it may do and why, in a sentence for the agent."""


def event_in(delivery: bytes, each_object: Callable[[dict[str, Any]], object] | None = None) -> dict[str, Any]:
    """A repository's webhook on GitHub sends a form unless it is told otherwise."""
    try:
        text = parse_qs(delivery.decode())["payload"][0] if delivery.startswith(b"payload=") else delivery
        return {**json.loads(text, object_hook=each_object)}
    except (ValueError, KeyError, TypeError, RecursionError):
        raise Invalid("the delivery is not one of GitHub's events") from None
