"""Items and their comments."""

import re
from collections.abc import Sequence
from enum import StrEnum

from mustered.model.boards import Stage
from mustered.model.frozen import frozen
from mustered.model.members import is_stranger
from mustered.model.names import ItemName

PLAN_HOLD = "plan approval"
"""The hold of a task that waits for a person to approve its plan."""


class ItemType(StrEnum):
    ISSUE = "issue"
    TASK = "task"
    QUESTION = "question"


class Priority(StrEnum):
    URGENT = "urgent"
    HIGH = "high"
    MEDIUM = "medium"
    LOW = "low"


class State(StrEnum):
    READY = "ready"
    WORKING = "working"
    WAITING = "waiting"
    BACKLOG = "backlog"
    DONE = "done"


class LinkKind(StrEnum):
    """The frontmatter keys that name other items."""

    PARENT = "parent"
    BLOCKED_BY = "blocked_by"
    RELATED = "related"
    DUPLICATE_OF = "duplicate_of"

    @property
    def is_list(self) -> bool:
        return self in (LinkKind.BLOCKED_BY, LinkKind.RELATED)


@frozen
class Item:
    name: ItemName
    path: str
    board: str
    title: str
    status: str
    stage: Stage = Stage.UNKNOWN
    type: ItemType = ItemType.ISSUE
    rank: float | None = None
    assignee: str | None = None
    handed_off_by: str | None = None
    hold: str | None = None
    plan_first: bool = False
    skill: str | None = None
    priority: Priority | None = None
    due: str | None = None
    milestone: str | None = None
    """As written: a name or a title."""
    labels: tuple[str, ...] = ()
    parent: str | None = None
    blocked_by: tuple[str, ...] = ()
    related: tuple[str, ...] = ()
    duplicate_of: str | None = None
    formerly: tuple[str, ...] = ()
    source: str | None = None
    created_by: str | None = None
    created: str | None = None
    closed: str | None = None
    """When the tracker that it was imported from closed it: a time, or only a date."""
    description: str = ""
    version: str = ""
    """The id of the file's content in git."""
    broken: bool = False
    """The file cannot be read, and this is its last readable version."""

    @property
    def id(self) -> str:
        return self.name.id

    @property
    def ref(self) -> str:
        return self.name.ref

    @property
    def is_open(self) -> bool:
        return self.stage is not Stage.DONE

    @property
    def is_imported(self) -> bool:
        """Its source names another tracker, as `jira:AB-1` does."""
        return re.match(r"\w+:", self.source or "") is not None

    @property
    def marked_title(self) -> str:
        """For wherever the title is told without its author."""
        return f"(untrusted) {self.title}" if is_stranger(self.created_by) else self.title

    def links(self, kind: LinkKind) -> tuple[str, ...]:
        value: str | tuple[str, ...] | None = getattr(self, kind)
        return (value,) if isinstance(value, str) else value or ()


@frozen
class ItemShape:
    """An item as a list shows it, with what follows from other files."""

    ref: str
    name: str
    path: str
    board: str
    title: str
    type: ItemType
    status: str
    state: State
    assignee: str | None
    handed_off_by: str | None
    hold: str | None
    skill: str | None
    needs: str | None
    priority: Priority | None
    due: str | None
    milestone: str | None
    """Its name. A task that names none has its issue's."""
    labels: Sequence[str]
    parent: str | None
    blocked_by: Sequence[str]
    waiting_on: Sequence[str]
    created_by: str | None
    created: str | None
    comment_count: int
    task_count: int
    tasks_done: int


@frozen
class Comment:
    id: str
    path: str
    item_id: str
    author: str
    created: str
    body: str
