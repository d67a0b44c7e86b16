"""A board's code: its repository, and the branches, commits and pull requests that belong to items."""

import hashlib
import re
from dataclasses import field
from enum import StrEnum

from mustered.model.errors import Refused
from mustered.model.forges import Check, PullState
from mustered.model.frozen import frozen
from mustered.model.names import BOARD_KEY

TASK_BRANCHES = "task/"
RELEASE_BRANCHES = "mustered-release/"
REVERT_BRANCHES = "mustered-revert/"

_REF = rf"{BOARD_KEY}-[1-9][0-9]{{0,8}}"
_NAMED = re.compile(rf"(?<![A-Z0-9]){_REF}(?![A-Z0-9])", re.IGNORECASE | re.ASCII)
_FIXED = re.compile(
    rf"\b(?:fix(?:e[sd])?|(?:close|resolve)[sd]?):? +({_REF}(?:(?:, *|,? and ){_REF})*)(?![A-Z0-9])",
    re.IGNORECASE | re.ASCII,
)


@frozen
class Repository:
    """Only an operator sets this. Its branches say where agents may write, so no commit can change them either."""

    url: str
    production: str
    development: str
    github: str | None = None
    """`owner/name`, where pull requests are GitHub's."""
    setup: str = ""
    """The shell command that prepares a clone, for a task or for the checks."""
    checks: tuple[str, ...] = ()
    """The shell commands that a merge must pass."""
    check_minutes: int = 30
    """After this long, the set-up or a check is stopped."""
    unsandboxed: bool = False
    """An operator's consent to run these commands on a machine that has no sandbox."""
    always_needs_approval: bool = False
    """No agent's merge lands without a person's approval."""
    approval_paths: tuple[str, ...] = ()
    """The same for a merge that changes one of these. They are written as in a `.gitignore`."""
    preview: str = field(default="", compare=False)
    """The shell command that serves the app, for a pull request's preview. A change of it cuts off no check."""

    @property
    def name(self) -> str:
        """What its hosted forge calls it, or else its address."""
        return self.github or self.url

    @property
    def is_hosted(self) -> bool:
        return self.name != self.url

    @property
    def id(self) -> str:
        return hashlib.sha256(self.name.lower().encode()).hexdigest()[:10]

    @property
    def commands_id(self) -> str:
        """It changes with the set-up or a check."""
        return hashlib.sha256("\0".join((self.setup, *self.checks)).encode()).hexdigest()[:16]

    @property
    def has_releases(self) -> bool:
        return self.production != self.development

    def is_release(self, head: str, base: str) -> bool:
        is_own = head.rpartition("/")[0] == RELEASE_BRANCHES + self.development
        return self.has_releases and base == self.production and (is_own or head == self.development)


@frozen
class MissingBranch:
    text: str
    fix: str
    stops_runs: bool
    """Without the production branch alone, only releases wait."""

    @property
    def refusal(self) -> Refused:
        return Refused(self.text, hint=f"an operator names it under Settings, Repositories, or with: {self.fix}")


@frozen
class Pull:
    repository: str
    number: int
    title: str
    head: str
    base: str
    head_commit: str
    base_commit: str
    """Where the two branches parted. It stays as it was once the pull request has ended."""
    author: str
    opened: str
    is_release: bool = False
    body: str = ""
    state: PullState = PullState.OPEN
    url: str | None = None
    """Set where a hosted forge has it. Without one, Mustered keeps and merges it."""
    merged_by: str | None = None
    checks: tuple[Check, ...] = ()
    awaited_by: str | None = None
    """The reviewer who is woken when its checks have passed."""
    merge_commit: str | None = None
    """The base branch's commit once it had the change. After a squash or a rebase, that lacks `head_commit`."""
    carried: str | None = None
    """The commit that it stands for: the development branch's for a merged release, the original's for a copy."""
    reverts: str | None = None
    """The commit by which the change landed that this one takes back, along with its item's earlier landings."""
    approved_in: str | None = None
    """Where the queue landed it: its item's status at the approval."""

    @property
    def key(self) -> str:
        return f"{self.repository} {self.number}"

    @property
    def landed_as(self) -> str:
        """Once it is merged, a commit by which its base has the change."""
        return self.merge_commit or self.head_commit

    @property
    def merge_subject(self) -> str:
        return f"Merge {self.head} (#{self.number})"

    @property
    def is_open(self) -> bool:
        return self.state is PullState.OPEN

    @property
    def name(self) -> str:
        return f"{'the release' if self.is_release else 'pull request'} #{self.number}"


@frozen
class Commit:
    id: str
    subject: str
    author: str
    time: str
    merged: bool


class Outcome(StrEnum):
    """What news from the repository does to its item."""

    CLOSE = "close"
    SEND_BACK = "send_back"
    WAKE_AUTHOR = "wake_author"
    WAKE_ASSIGNEE = "wake_assignee"
    WAKE_OWNER = "wake_owner"
    """Of the issue that the item is a task of."""
    TELL_REVIEWER = "tell_reviewer"
    """Its holder is woken, unless the item has left review since."""
    LANDED = "landed"
    """It closes where nothing else remains to be done. Otherwise its holder is woken, unless it has moved on."""
    NOTE = "note"
    REOPEN = "reopen"
    """It goes back to its author, and its issue is open again too."""


def named_refs(text: str) -> set[str]:
    return {ref.upper() for ref in _NAMED.findall(text)}


def fixed_refs(message: str) -> set[str]:
    """A revert quotes the message that it undoes, and fixes nothing by that."""
    own = message.partition("\n")[2] if message.startswith("Revert ") else message
    return {ref for listed in _FIXED.findall(own) for ref in named_refs(listed)}
