"""What a forge knows about a repository's pull requests."""

import json
from collections.abc import Callable, Sequence
from dataclasses import field
from enum import StrEnum
from typing import Any
from urllib.parse import parse_qs

from mustered.model.errors import Invalid
from mustered.model.frozen import frozen
from mustered.model.reviews import Spot, Verdict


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
    """A comment in a pull request's conversation, which is on no line and in no review."""

    id: str
    author: str
    body: str
    url: str


@frozen
class ForgeRemark:
    id: str
    author: str
    is_writer: bool
    """A person who may write to the repository."""
    is_bot: bool
    body: str
    time: str
    commit: str


@frozen
class ForgeReview(ForgeRemark):
    verdict: Verdict | None
    """None once it has been dismissed."""


@frozen
class ForgeComment(ForgeRemark):
    thread: str
    """The same for all the comments of a thread."""
    review: str | None
    spot: Spot
    """Where it was written, with the code that the forge quotes."""


@frozen
class ForgeDiscussion:
    """Everyone's reviews and line comments, oldest first, but for those that are not submitted yet."""

    reviews: Sequence[ForgeReview] = ()
    comments: Sequence[ForgeComment] = ()


@frozen
class ForgeThread:
    id: str
    comment: str
    """The id of its first."""
    is_resolved: bool
    resolved_by: str | None
    """Set only for a person who may write to the repository."""


@frozen
class OutgoingReview:
    commit: str
    body: str
    comments: Sequence[tuple[Spot, str]]
    verdict: Verdict = Verdict.COMMENTED
    reviewer: str | None = None
    """Their login. The verdict is the forge's own only where the credential is theirs."""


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
