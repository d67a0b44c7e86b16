"""The questions that rules ask of a workspace. The store answers them, and rules cannot import it."""

from collections.abc import Mapping, Sequence, Set
from typing import Protocol

from mustered.model.boards import Board, Column, Stage
from mustered.model.items import Item, ItemType, LinkKind, Priority
from mustered.model.members import SYSTEM, Member
from mustered.model.milestones import Milestone, find
from mustered.model.names import link_target


class View(Protocol):
    @property
    def boards(self) -> Mapping[str, Board]: ...

    @property
    def members(self) -> Mapping[str, Member]: ...

    @property
    def milestones(self) -> Mapping[str, Sequence[Milestone]]:
        """By board."""

    @property
    def departed(self) -> Set[str]:
        """The handles of removed members."""

    def matching(self, target: str) -> list[Item]:
        """The items with this id or this reference."""

    def resolve(self, link: str) -> Item | None:
        """The one item that a link means."""

    def linking(self, item: Item, kind: LinkKind) -> list[Item]:
        """The items that name this one under that key."""

    def was_deleted(self, target: str) -> bool: ...

    def load(self, handle: str) -> int:
        """How many open items outside Backlog a member holds, on all boards."""


def column_of(view: View, item: Item) -> Column | None:
    board = view.boards.get(item.board)
    return board.find(item.status) if board else None


def linked(view: View, item: Item, kind: LinkKind) -> list[Item]:
    return [other for link in item.links(kind) if (other := view.resolve(link))]


def parent_of(view: View, item: Item) -> Item | None:
    return view.resolve(item.parent) if item.parent else None


def milestone_of(view: View, item: Item) -> Milestone | None:
    """A task or question that names none is in its issue's."""
    owner = item if item.milestone else parent_of(view, item)
    return find(view.milestones.get(item.board, ()), owner.milestone) if owner and owner.milestone else None


def effective_priority(view: View, item: Item) -> Priority | None:
    """A task or question that names none has its issue's."""
    return item.priority or (parent.priority if (parent := parent_of(view, item)) else None)


def urgency(priority: Priority | None) -> int:
    """Higher goes first. Work with no priority counts as medium."""
    return -list(Priority).index(priority or Priority.MEDIUM)


def children(view: View, item: Item) -> list[Item]:
    """An issue's tasks and questions."""
    return view.linking(item, LinkKind.PARENT)


def tasks_of(view: View, item: Item) -> list[Item]:
    """The approval that Mustered asks for on a small fix is none, so a fix that is reopened is reviewed again."""
    found = [child for child in children(view, item) if child.type is not ItemType.QUESTION]
    blockers = {blocker.id for blocker in linked(view, item, LinkKind.BLOCKED_BY)} if found else set()
    return [task for task in found if not (task.created_by == SYSTEM.handle and task.id in blockers)]


def open_blockers(view: View, item: Item) -> list[Item]:
    return [blocker for blocker in linked(view, item, LinkKind.BLOCKED_BY) if blocker.is_open]


def is_started(item: Item) -> bool:
    return item.stage in (Stage.WORKING, Stage.DONE) or item.handed_off_by is not None


def questions_over(view: View, item: Item) -> list[Item]:
    """The open questions on a task's issue, which hold the task until it is started."""
    issue = parent_of(view, item) if item.type is ItemType.TASK and not is_started(item) else None
    asked = [each for each in open_blockers(view, issue) if each.type is ItemType.QUESTION] if issue else []
    return [each for each in asked if parent_of(view, each) == issue]


def holding_up(view: View, item: Item) -> list[Item]:
    return list({each.id: each for each in (*open_blockers(view, item), *questions_over(view, item))}.values())


def unknown_blockers(view: View, item: Item) -> list[str]:
    """What `blocked_by` holds that names no item. Nobody can tell whether it is done, so it blocks."""
    return [link for link in item.blocked_by if not (view.resolve(link) or view.was_deleted(link_target(link)))]


def awaited(view: View, item: Item) -> list[str]:
    """Everything that blocks an item: open items by reference, and the rest as written."""
    return [*(blocker.ref for blocker in holding_up(view, item)), *unknown_blockers(view, item)]


def refs(items: list[Item]) -> str:
    return ", ".join(item.ref for item in items)
