"""Reviews of pull requests, and their threads of line comments."""

from collections.abc import Sequence
from enum import StrEnum

from mustered.model.frozen import frozen
from mustered.model.members import SYSTEM, is_stranger


class Side(StrEnum):
    OLD = "old"
    NEW = "new"


class Verdict(StrEnum):
    APPROVED = "approved"
    CHANGES_REQUESTED = "changes_requested"
    COMMENTED = "commented"

    @property
    def did(self) -> str:
        """As in “ana approved pull request #3”."""
        return {"approved": "approved", "changes_requested": "requested changes to", "commented": "reviewed"}[self]


@frozen
class Spot:
    """Where a thread was started."""

    path: str
    """As the pull request lists the file: by its new name, on either side."""
    side: Side = Side.NEW
    start_line: int | None = None
    """The same as `line`, unless it is a range."""
    line: int | None = None
    """None for the file as a whole."""
    code: str = ""
    base: str = ""
    """On the old side: the commit that those lines are of."""
    old_path: str = ""
    """On the old side of a renamed file: its name there."""
    context: str = ""
    """Where the file has the same code twice: a digest of the lines around this one."""


@frozen
class Remark:
    """One file in `reviews/`. It is a review if it has a `verdict`, starts a thread if it has a `spot`, and otherwise
    replies to its `thread` or resolves that."""

    id: str
    item_id: str
    author: str
    """A handle. For someone who is no member it is `login@github`, or what `stranger` makes of their login."""
    created: str
    text: str = ""
    is_agent: bool = False
    """It stays so when the agent has left the team. A forge's bot counts as one."""
    repository: str = ""
    pull: int | None = None
    commit: str = ""
    verdict: Verdict | None = None
    spot: Spot | None = None
    thread: str | None = None
    resolved: bool | None = None
    """False reopens the thread."""
    review: str | None = None
    """The id of the review that it was sent with."""
    forge_id: str | None = None
    item: str = ""
    """Its item's name at the time, which saves a search for the id."""
    file: str = ""

    @property
    def is_persons(self) -> bool:
        """Whether it is the word of a person whom agents have to heed."""
        return not (self.is_agent or self.author == SYSTEM.handle or is_stranger(self.author))

    @property
    def thread_id(self) -> str | None:
        return self.id if self.spot else self.thread


@frozen
class ThreadComment:
    id: str
    author: str
    time: str
    text: str
    is_agent: bool
    review: str | None
    """The id of the review that it was sent with."""
    forge_id: str | None


@frozen
class Placed:
    id: str
    commit: str
    """The one that it was written on."""
    path: str
    side: Side
    start_line: int | None
    """The same as `line`, unless it is on a range."""
    line: int | None
    """There is none where it is on the file as a whole."""
    code: str
    """The lines that it was written on."""
    is_outdated: bool
    """Its lines have changed or gone. Its path and lines are then those of its own commit."""

    @property
    def where(self) -> str:
        return where(self.path, self.side, self.start_line, self.line)


@frozen
class Thread(Placed):
    pull: int | None
    """Where it was started. The threads of a pull request that was closed unmerged go on in the item's next."""
    comments: Sequence[ThreadComment]
    is_resolved: bool
    resolved_by: str | None
    is_unanswered: bool
    """A person spoke last, and no person has resolved it."""


@frozen
class Draft(Placed):
    """A comment that waits for its author's review, and that nobody else sees. A reply has its thread's place."""

    thread: str | None
    text: str
    time: str
    """When it was last changed."""


@frozen
class Review:
    id: str
    author: str
    time: str
    commit: str
    verdict: Verdict
    text: str
    comment_count: int
    is_agent: bool
    forge_id: str | None


def where(path: str, side: str, start_line: int | None, line: int | None) -> str:
    """As `app.py:12-14`."""
    lines = "" if line is None else f":{line}" if start_line in (None, line) else f":{start_line}-{line}"
    return (path or "a deleted thread") + lines + " (old side)" * (side == Side.OLD and line is not None)
