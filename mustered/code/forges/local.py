"""Plain git. Mustered keeps the pull requests in its state."""

import base64
from collections.abc import Callable, Mapping, Sequence, Set
from typing import Protocol
from urllib.parse import urlsplit

from mustered.model.code import Repository
from mustered.model.errors import Refused
from mustered.model.forges import (
    AgentToken,
    Check,
    Feedback,
    ForgeDiscussion,
    ForgePull,
    ForgeThread,
    OutgoingReview,
    PullState,
    QueueStatus,
)
from mustered.model.members import Member
from mustered.model.times import stamp
from mustered.store.git import git
from mustered.store.session import Session
from mustered.store.state import repositories


class Branches(Protocol):
    """What a forge needs of the mirror, which lies above it."""

    session: Session
    repository: Repository
    token: str | None

    def require(self, branch: str) -> str: ...


class Local:
    name = "Mustered"
    lends_tokens = False

    def __init__(self, mirror: Branches) -> None:
        self._mirror, self._session, self._repository = mirror, mirror.session, mirror.repository

    def git_environment(self) -> Mapping[str, str]:
        """Without a token, git uses the credentials of the server's user."""
        if not (token := self._mirror.token):
            return {}
        url = self._repository.url
        basic = base64.b64encode(f"{urlsplit(url).username or 'mustered'}:{token}".encode()).decode()
        return git.settings(
            [(f"http.{url}.extraHeader", f"Authorization: Basic {basic}"), (f"http.{url}.followRedirects", "false")]
        )

    def agent_token(self, protected: Sequence[str], *, is_author: bool) -> AgentToken:
        raise Refused("the credential of a plain git repository is never handed to an agent")

    def login_of(self, member: Member) -> str:
        return member.handle

    def open_pull(self, head: str, base: str, title: str, body: str) -> ForgePull:
        db, repository = self._session.state, self._repository.id
        same = (
            pull.number for pull in repositories.open_pulls(db, repository) if (pull.head, pull.base) == (head, base)
        )
        return ForgePull(
            number=next(same, None) or repositories.next_number(db, repository),
            url=None,
            title=title,
            head=head,
            base=base,
            head_commit=self._mirror.require(head),
            state=PullState.OPEN,
            author=self._session.actor.handle,
            merged_by=None,
            updated=stamp(self._session.now),
            from_fork=False,
        )

    def merge(self, number: int, head_commit: str, subject: str) -> None:
        raise Refused("the merge queue pushes to a plain git repository itself")

    def allows_merge_commits(self) -> bool:
        return True

    # Plain git has only branches. It sends no webhook, holds no pull request, check or review, and deletes nothing.

    def last_webhook(self, *, about_reviews: bool = False) -> None:
        return None

    def has_webhooks(self) -> bool:
        return False

    def revise_body(self, number: int, revised: Callable[[str], str]) -> None:
        return None

    def pull(self, number: int) -> None:
        return None

    def pulls(self, updated_since: str | None) -> Sequence[ForgePull]:
        return ()

    def pull_ref(self, number: int) -> None:
        return None

    def checks(self, commit: str) -> Sequence[Check]:
        return ()

    def feedback(self, number: int) -> Sequence[Feedback]:
        return ()

    def discussion(self, number: int) -> ForgeDiscussion:
        return ForgeDiscussion()

    def threads(self, number: int) -> Sequence[ForgeThread]:
        return ()

    def has_comment(self, comment: str) -> bool:
        return False

    def send_review(self, number: int, review: OutgoingReview) -> None:
        return None

    def reply(self, number: int, first: str, body: str) -> None:
        return None

    def reword(self, number: int, remark: str, body: str) -> None:
        return None

    def delete_comment(self, comment: str) -> None:
        return None

    def resolve(self, thread: str, *, resolved: bool) -> None:
        return None

    def queue_status(self, number: int) -> None:
        return None

    def enqueue(self, pull: QueueStatus, head_commit: str) -> None:
        return None

    def dequeue(self, pull: QueueStatus) -> None:
        return None

    def close_pull(self, number: int) -> None:
        return None

    def deletes_when_merged(self, branch: str) -> bool:
        return False

    def merge_that_deleted(self, branch: str, base: str) -> None:
        return None

    def bring_back_pulls(self, branch: str, successor: str, since: str, known: Set[int]) -> None:
        return None
