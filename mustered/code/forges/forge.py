"""What Mustered asks of the place where a repository's pull requests live."""

import sqlite3
from collections.abc import Callable, Mapping, Sequence, Set
from typing import Protocol

from mustered.model.code import Repository
from mustered.model.errors import Conflict, Refused
from mustered.model.forges import (
    AgentToken,
    Check,
    Feedback,
    ForgeDiscussion,
    ForgePull,
    ForgeThread,
    OutgoingReview,
    QueueStatus,
)
from mustered.model.members import Member
from mustered.store.session import Session


class BaseMoved(Conflict):
    """Someone pushed to the base branch first. The merge is worked out again."""


class Behind(Refused):
    """A rule asks that the branch hold all of its base."""


class NotRebasable(Refused):
    """The branch merges cleanly, and its commits do not apply one by one, as after a resolved conflict."""


class Misplaced(Refused):
    """The forge does not know a review's commit, or a comment's lines are not in its diff."""


class Forge(Protocol):
    """One repository's forge. Any method may use the network, and raise Unreachable, Refused or Busy."""

    name: str
    """As people write it, for pages and messages."""
    lends_tokens: bool
    """Whether agents are offered a tool that calls `agent_token`."""

    def git_environment(self) -> Mapping[str, str]:
        """The credential for the mirror's fetches and pushes. It is never an agent's."""

    def agent_token(self, protected: Sequence[str], *, is_author: bool) -> AgentToken:
        """It may write only if it could change none of the `protected` branches."""

    def login_of(self, member: Member) -> str | None:
        """What the forge calls this member as the author of a pull request."""

    def last_webhook(self, *, about_reviews: bool = False) -> str | None:
        """A value that changes with each webhook about the repository. It comes from the state alone."""

    def has_webhooks(self) -> bool:
        """Whether they have been arriving, so that polling can be slower. It comes from the state alone."""

    def open_pull(self, head: str, base: str, title: str, body: str) -> ForgePull:
        """Or the one that is open already."""

    def revise_body(self, number: int, revised: Callable[[str], str]) -> None:
        """Change a pull request's text on the forge, where people may have edited it."""

    def pull(self, number: int) -> ForgePull | None:
        """None where Mustered's own record is the only one."""

    def pulls(self, updated_since: str | None) -> Sequence[ForgePull]:
        """Those that changed on the forge since that instant, latest first. With None, the open and the latest."""

    def pull_ref(self, number: int) -> str | None:
        """The ref that keeps a pull request's commits after its branch is deleted."""

    def checks(self, commit: str) -> Sequence[Check]:
        """The latest result of each."""

    def feedback(self, number: int) -> Sequence[Feedback]:
        """Oldest first, and only from people who may write to the repository."""

    def discussion(self, number: int) -> ForgeDiscussion:
        """It is cheap where nothing has changed."""

    def threads(self, number: int) -> Sequence[ForgeThread]:
        """Which are resolved. This counts against a rate limit each time."""

    def has_comment(self, comment: str) -> bool:
        """A list that changes while it is read can leave one out."""

    def send_review(self, number: int, review: OutgoingReview) -> None:
        """With all of its comments or none. Raises Misplaced."""

    def reply(self, number: int, first: str, body: str) -> None:
        """In the thread that begins with that comment."""

    def reword(self, number: int, remark: str, body: str) -> None:
        """A review or a line comment. One that has been deleted stays so."""

    def delete_comment(self, comment: str) -> None:
        """It may be gone already."""

    def resolve(self, thread: str, *, resolved: bool) -> None:
        """Or reopen it."""

    def merge(self, number: int, head_commit: str, subject: str) -> str | None:
        """For a hosted forge, where the queue cannot push. Nothing newer than `head_commit` is merged.

        Returns the base branch's new commit, if the forge tells. Raises BaseMoved, Behind or NotRebasable."""

    def queue_status(self, number: int) -> QueueStatus | None:
        """None where the forge has no merge queues of its own."""

    def enqueue(self, pull: QueueStatus, head_commit: str) -> None:
        """Put it in the forge's queue, unless it has moved on from `head_commit`."""

    def dequeue(self, pull: QueueStatus) -> None:
        """Take it out of the forge's queue."""

    def close_pull(self, number: int) -> None:
        """Its branch stays."""

    def allows_merge_commits(self) -> bool:
        """If not, it squashes or rebases."""

    def deletes_when_merged(self, branch: str) -> bool:
        """Whether merging a pull request from this branch would delete the branch."""

    def merge_that_deleted(self, branch: str, base: str) -> ForgePull | None:
        """For a branch that is gone: its last merge into `base`, unless the branch was only renamed."""

    def bring_back_pulls(self, branch: str, successor: str, since: str, known: Set[int]) -> None:
        """Undo what deleting a branch did to the pull requests into it, now that it is back."""


class ForgeService(Protocol):
    """A hosted forge that an operator can connect. Each is a module, which imports its client only to use it."""

    NAME: str
    SLUG: str
    """It has a page at `/settings/SLUG`, and finds repositories at `GET /api/SLUG/repositories`."""

    def is_connected(self, db: sqlite3.Connection) -> bool: ...

    def check_if_due(self, session: Session) -> bool:
        """Try the credential if it has changed or was not tried lately, and return whether it was."""

    def name_at(self, db: sqlite3.Connection, url: str) -> str | None:
        """The name of the repository that a git URL means here. None for any other URL, or with no connection."""

    def find(self, db: sqlite3.Connection, name: str) -> Repository:
        """Ask for it, and refuse one that the credential cannot write to. The result still lacks its branches."""

    def forge_of(self, db: sqlite3.Connection, repository: Repository) -> Forge | None:
        """None for a repository that is not here. It uses no network."""
