"""One repository on GitHub, as far as this organization's credential covers it."""

import base64
import re
import sqlite3
from collections.abc import Callable, Iterator, Sequence, Set
from contextlib import suppress
from datetime import datetime
from itertools import islice, takewhile
from urllib.parse import quote

from propcache.api import cached_property

from mustered.code.forges.forge import BaseMoved, Behind, NotRebasable
from mustered.code.forges.github import (
    commit_checks,
    connections,
    host,
    merge_queues,
    protection,
    review_threads,
    reviews,
    tokens,
    webhook_deliveries,
)
from mustered.code.forges.github.api import Api, Declined, Json
from mustered.code.forges.github.connections import Connection
from mustered.code.forges.github.protection import Protection
from mustered.code.forges.github.reviews import BODY_CHARS
from mustered.model.errors import Busy, Conflict, MusteredError, NotFound, Refused, Unreachable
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
from mustered.store.state.secret_mask import Mask

_PULLS_A_PAGE = 30
_TITLE_CHARS = 256
_OTHER_METHOD = re.compile(
    r"(merge commits|merges|merge method).* not allowed|not contain merge commits", re.IGNORECASE
)
_METHODS = {"merge": "allow_merge_commit", "squash": "allow_squash_merge", "rebase": "allow_rebase_merge"}


class GitHubRepository:
    """A `Forge`. It asks GitHub about the repository at the first need, and renews its token by itself."""

    name = "GitHub"
    lends_tokens = True

    def __init__(self, db: sqlite3.Connection, full_name: str) -> None:
        self._db = db
        self._opened_as = host.full_name(full_name)

    @classmethod
    def open(cls, db: sqlite3.Connection, full_name: str) -> "GitHubRepository":
        """Asks at once, and so refuses a repository that the credential does not cover."""
        repository = cls(db, full_name)
        _ = repository._found
        return repository

    @cached_property
    def _connection(self) -> Connection:
        return connections.require(self._db)

    @cached_property
    def _found(self) -> Json:
        db, name, connection = self._db, self._opened_as, self._connection
        try:
            found = tokens.for_repository(db, connection, name).get(f"/repos/{name}")
        except Declined:
            # A token dies early when its installation is changed.
            tokens.retire(db, name)
            found = tokens.for_repository(db, connection, name).find(f"/repos/{name}")
        if found is None:
            raise NotFound(
                f"GitHub has no repository {name}, or hides it", hint="check its name, and the token's access"
            )
        if connection.app is None and not found.get("permissions", {}).get("push"):
            raise Refused(f"{connection.login} may not write to {name}", hint="use a token of someone who may")
        return found

    @property
    def id(self) -> int:
        return int(self._found["id"])

    @property
    def full_name(self) -> str:
        return str(self._found["full_name"])

    @property
    def clone_url(self) -> str:
        return str(self._found["clone_url"])

    @property
    def default_branch(self) -> str:
        return str(self._found["default_branch"])

    @property
    def _merge_methods(self) -> list[str]:
        """GitHub shows these settings only to a token that may write."""
        return [method for method, setting in _METHODS.items() if self._found.get(setting, True)]

    @property
    def _path(self) -> str:
        return f"/repos/{self.full_name}"

    @property
    def _api(self) -> Api:
        _ = self._found  # First, since asking replaces a token that has died.
        return tokens.for_repository(self._db, self._connection, self._opened_as)

    def login_of(self, member: Member) -> str | None:
        return member.github

    def last_webhook(self, *, about_reviews: bool = False) -> str | None:
        return webhook_deliveries.latest(self._db, self._opened_as, about_reviews=about_reviews)

    def has_webhooks(self) -> bool:
        return webhook_deliveries.has_webhooks(self._db, self._opened_as)

    def git_environment(self) -> dict[str, str]:
        """It holds for `clone_url` alone, and for ten minutes at least."""
        url, basic = self.clone_url, base64.b64encode(f"x-access-token:{self._api.token}".encode()).decode()
        settings = [
            (f"http.{url}.extraHeader", ""),
            (f"http.{url}.extraHeader", f"Authorization: Basic {basic}"),
            (f"http.{url}.followRedirects", "false"),
            # These three keep the machine's own logins and its rewriting of URLs out of it.
            (f"credential.{url}.helper", ""),
            (f"url.{url}.insteadOf", url),
            (f"url.{url}.pushInsteadOf", url),
        ]
        return git.settings(settings)

    def open_pull(self, head: str, base: str, title: str, body: str) -> ForgePull:
        owner = self.full_name.partition("/")[0]
        for found in self._api.each(f"{self._path}/pulls", state="open", head=f"{owner}:{head}", base=base):
            if not (pull := _pull(found)).from_fork:
                return pull
        mask = Mask(self._db)
        request = {
            "head": head,
            "base": base,
            "title": mask(title)[:_TITLE_CHARS],
            "body": mask(body)[:BODY_CHARS],
        }
        return _pull(self._api.send("POST", f"{self._path}/pulls", request))

    def revise_body(self, number: int, revised: Callable[[str], str]) -> None:
        old = self._pull_reply(number)["body"] or ""
        if (body := revised(old)[:BODY_CHARS]) != old:
            self._api.send("PATCH", f"{self._path}/pulls/{number}", {"body": body})

    def pull(self, number: int) -> ForgePull:
        return _pull(self._pull_reply(number))

    def pulls(self, updated_since: str | None) -> list[ForgePull]:
        def latest(state: str) -> Iterator[ForgePull]:
            path = f"{self._path}/pulls"
            return map(
                _pull, self._api.each(path, per_page=_PULLS_A_PAGE, state=state, sort="updated", direction="desc")
            )

        if updated_since:
            since = stamp(datetime.fromisoformat(updated_since))
            found = list(takewhile(lambda pull: pull.updated >= since, latest("all")))
        else:
            found = [*latest("open"), *islice(latest("closed"), _PULLS_A_PAGE)]
        # A list does not say who merged.
        full = {pull.number: self.pull(pull.number) if pull.state is PullState.MERGED else pull for pull in found}
        return sorted(full.values(), key=lambda pull: (pull.updated, pull.number), reverse=True)

    def pull_ref(self, number: int) -> str:
        return f"refs/pull/{number}/head"

    def allows_merge_commits(self) -> bool:
        return "merge" in self._merge_methods

    def deletes_when_merged(self, branch: str) -> bool:
        return bool(self._found.get("delete_branch_on_merge")) and not self.is_protected(branch)

    def merge_that_deleted(self, branch: str, base: str) -> ForgePull | None:
        label, path = f"{self.full_name.partition('/')[0]}:{branch}", f"{self._path}/pulls"
        closed = map(_pull, self._api.each(path, per_page=_PULLS_A_PAGE, state="closed", head=label, base=base))
        last = next((pull for pull in closed if pull.merged and not pull.from_fork), None)
        return last if last and not self._was_renamed(branch) else None

    def bring_back_pulls(self, branch: str, successor: str, since: str, known: Set[int]) -> None:
        """When a merged branch is deleted, the pull requests into it close, or go on into its `successor`."""
        for pull in self.pulls(since):
            change: dict[str, str]
            if (pull.state, pull.base) == (PullState.OPEN, successor):
                change, event = {"base": branch}, "automatic_base_change_succeeded"
            elif (pull.state, pull.base) == (PullState.CLOSED, branch):
                change, event = {"state": "open"}, "base_ref_deleted"
            else:
                continue
            with suppress(Declined):  # Its own branch may be gone too.
                events = self._api.each(f"{self._path}/issues/{pull.number}/events")
                was_moved = "base" in change and pull.number in known
                if was_moved or any(each["event"] == event and each["created_at"] >= since for each in events):
                    self._api.send("PATCH", f"{self._path}/pulls/{pull.number}", change)

    def merge(self, number: int, head_commit: str, subject: str) -> str | None:
        """It squashes or rebases only where the repository allows no merge commit. GitHub makes its own tree."""
        for method in self._merge_methods or _METHODS:
            request = {"sha": head_commit, "commit_title": Mask(self._db)(subject), "merge_method": method}
            try:
                return str(self._api.send("PUT", f"{self._path}/pulls/{number}/merge", request)["sha"])
            except (Declined, Unreachable) as error:  # Perhaps only the reply was lost.
                refusal = error
            if not (isinstance(refusal, Declined) and _OTHER_METHOD.search(refusal.said)):
                break
        found = self._pull_reply(number)
        if (pull := _pull(found)).state is not PullState.MERGED or pull.head_commit != head_commit:
            raise _why_not_merged(found, head_commit, refusal) if isinstance(refusal, Declined) else refusal
        return pull.merge_commit

    def queue_status(self, number: int) -> QueueStatus:
        return merge_queues.status(self._api, self.full_name, number)

    def enqueue(self, pull: QueueStatus, head_commit: str) -> None:
        merge_queues.enqueue(self._api, self.full_name, pull, head_commit)

    def dequeue(self, pull: QueueStatus) -> None:
        merge_queues.dequeue(self._api, pull)

    def close_pull(self, number: int) -> None:
        self._api.send("PATCH", f"{self._path}/pulls/{number}", {"state": "closed"})

    def checks(self, commit: str) -> list[Check]:
        return list(commit_checks.of_commit(self._api, self._path, commit))

    def feedback(self, number: int) -> list[Feedback]:
        return reviews.feedback(self._api, self._path, number)

    def discussion(self, number: int) -> ForgeDiscussion:
        return reviews.discussion(self._api, self._path, number)

    def threads(self, number: int) -> list[ForgeThread]:
        return review_threads.of_pull(self._api, self.full_name, number)

    def has_comment(self, comment: str) -> bool:
        return reviews.has_comment(self._api, self._path, comment)

    def send_review(self, number: int, review: OutgoingReview) -> None:
        reviews.send(self._api, self._path, number, review, self._connection.login)

    def reply(self, number: int, first: str, body: str) -> None:
        reviews.reply(self._api, self._path, number, first, body)

    def reword(self, number: int, remark: str, body: str) -> None:
        reviews.reword(self._api, self._path, number, remark, body)

    def delete_comment(self, comment: str) -> None:
        reviews.delete_comment(self._api, self._path, comment)

    def resolve(self, thread: str, *, resolved: bool) -> None:
        review_threads.resolve(self._api, thread, resolved=resolved)

    def is_protected(self, branch: str) -> bool:
        return bool((self._api.find(f"{self._path}/branches/{quote(branch, safe='')}") or {}).get("protected"))

    def _was_renamed(self, branch: str) -> bool:
        found = self._api.find(f"{self._path}/branches/{quote(branch, safe='')}")
        return found is not None and found["name"] != branch

    def agent_token(self, protected: Sequence[str], *, is_author: bool = True) -> AgentToken:
        """Refused without an App."""
        if (app := self._connection.app) is None:
            hint = "connect a GitHub App under Settings, GitHub"
            raise Refused("a personal GitHub token is never handed to an agent", hint=hint)
        levels = {
            branch: protection.of_branch(
                self._api, self._path, branch, app.id, is_default=branch == self.default_branch
            )
            for branch in protected
        }
        writing: dict[str, str] = {}
        if not is_author:
            note = "It can only read, since this item's branch is not yours to push."
        elif exposed := [branch for branch, level in levels.items() if level is Protection.NONE]:
            note = f"It can only read, since GitHub does not protect {' and '.join(exposed)} against the App."
        elif Protection.REVIEWED in levels.values():
            writing = {"contents": "write"}
            note = (
                "It can push, but not open or review pull requests, since its approval would unlock a protected branch."
            )
        else:
            writing, note = tokens.WRITING, "It can push and open pull requests."
        minted, token = tokens.mint(self._db, self._opened_as, tokens.READING | writing)
        if writing and not minted.can_write:
            note = "It can only read, since the App may not write to the repository."
        return AgentToken(token, minted.expires, minted.can_write, note)

    def _pull_reply(self, number: int) -> Json:
        if found := self._api.find(f"{self._path}/pulls/{number}"):
            return found
        raise NotFound(f"{self.full_name} has no pull request #{number}")


def _pull(found: Json) -> ForgePull:
    is_merged, head, base = bool(found["merged_at"]), found["head"], found["base"]
    return ForgePull(
        number=found["number"],
        url=found["html_url"],
        title=found["title"],
        head=head["ref"],
        base=base["ref"],
        head_commit=head["sha"],
        state=PullState.MERGED if is_merged else PullState(found["state"]),
        author=(found["user"] or {}).get("login", "ghost"),
        merged_by=(found.get("merged_by") or {}).get("login"),
        updated=stamp(datetime.fromisoformat(found["updated_at"])),
        from_fork=(head["repo"] or {}).get("id") != base["repo"]["id"],
        merged=stamp(datetime.fromisoformat(found["merged_at"])) if is_merged else None,
        merge_commit=found.get("merge_commit_sha") if is_merged else None,
    )


def _why_not_merged(found: Json, head_commit: str, refusal: Declined) -> MusteredError:
    pull, said = _pull(found), refusal.said.lower()
    if pull.state is not PullState.OPEN:
        return Refused(f"pull request #{pull.number} is {pull.state} already")
    if pull.head_commit != head_commit or refusal.status == 409:
        return Conflict(f"{pull.head} has moved since it was reviewed", hint="review it again")
    if found["mergeable"] is False or "merge conflict" in said:
        return Conflict(f"{pull.head} conflicts with {pull.base}", hint=f"merge {pull.base} into it first")
    if re.search(r"can.?t be rebased|cannot be rebased", said):
        return NotRebasable(f"GitHub cannot rebase #{pull.number}")
    if "base branch was modified" in said:
        return BaseMoved(f"{pull.base} has moved")
    if found["mergeable"] is None and "not mergeable" in said:
        return Busy(f"GitHub is still working out whether #{pull.number} merges", hint="try again in a moment")
    kind = Behind if found["mergeable_state"] == "behind" else Refused
    return kind(f"GitHub would not merge #{pull.number}: {refusal.said}")
