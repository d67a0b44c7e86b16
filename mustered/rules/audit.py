"""Faults that only show when a readable item is held against the rest of the workspace."""

from collections.abc import Iterator, Mapping

from mustered.model.boards import Stage
from mustered.model.errors import suggest
from mustered.model.items import Item, ItemType, LinkKind
from mustered.model.members import Role
from mustered.model.milestones import find
from mustered.model.names import link_id, link_ref, link_target
from mustered.model.problems import REPAIR_HINT, Fault, Problem
from mustered.model.recurring_tasks import Recurring
from mustered.rules.board_queries import View, milestone_of
from mustered.rules.plan import cycle_through, describe_cycle

_Finding = tuple[str, Fault, str, str]


def audit(view: View, item: Item, lines: Mapping[str, int]) -> list[Problem]:
    """`lines` gives the line of each key in the item's file."""
    findings = list(_identity(view, item))
    if item.is_open and not item.broken:
        findings += [*_fields(view, item), *_links(view, item)]
    return [Problem(item.path, lines.get(key, 1), code, text, fix) for key, code, text, fix in findings]


def audit_team(view: View, paths: Mapping[str, str]) -> Iterator[Problem]:
    """`paths` gives each member's file."""
    holders: dict[str, str] = {}
    for member in view.members.values():
        for address in (*member.emails, *filter(None, [member.github])):
            if (first := holders.setdefault(address.lower(), member.handle)) != member.handle:
                yield Problem(
                    paths[member.handle], 1, Fault.TEAM, f"{address} is also {first}'s", "keep it for one of them"
                )
        if member.delegate and (member.delegate not in view.members or view.members[member.delegate].is_agent):
            text = f"the delegate {member.delegate} is not a person on the team"
            yield Problem(paths[member.handle], 1, Fault.TEAM, text, "name another, or remove the line")
    if not any(member.role is Role.OWNER for member in view.members.values()):
        yield Problem("members", 1, Fault.TEAM, "the workspace has no owner", "write `role: owner` in a person's file")


def audit_recurring(view: View, tasks: Mapping[str, Recurring]) -> Iterator[Problem]:
    """`tasks` are by path."""
    yield from _namesakes({path: task.key for path, task in tasks.items()})
    for path, task in tasks.items():
        for key, code, text, fix in _targets(view, task):
            yield Problem(path, task.lines.get(key, 1), code, f"the recurring task {task.key} {text}", fix)


def audit_milestones(view: View, keys: Mapping[str, str]) -> Iterator[Problem]:
    """`keys` gives each file's `BOARD/name`, by path."""
    yield from _namesakes(keys)
    for path, key in keys.items():
        if (board := key.partition("/")[0]) not in view.boards:
            yield Problem(path, 1, Fault.BAD_LINK, f"there is no board {board}", suggest(board, view.boards))


def _namesakes(keys: Mapping[str, str]) -> Iterator[Problem]:
    paths: dict[str, str] = {}
    for path, key in keys.items():
        if (first := paths.setdefault(key, path)) != path:
            yield Problem(path, 1, Fault.DUPLICATE_ID, f"{first} has the same name", "rename one of the two")


def _targets(view: View, task: Recurring) -> Iterator[_Finding]:
    board = view.boards.get(task.board)
    if board is None:
        yield "", Fault.BAD_LINK, "lies in the folder of no board", suggest(task.board, view.boards)
    elif task.status and not board.find(task.status):
        message = f"has the status “{task.status}”, which is not a column"
        yield "status", Fault.UNKNOWN_STATUS, message, board.suggest_column(task.status)
    if task.assignee and task.assignee not in view.members:
        message = f"is assigned to “{task.assignee}”, who is not a member"
        yield "assignee", Fault.UNKNOWN_ASSIGNEE, message, suggest(task.assignee, view.members)
    if task.milestone and not find(view.milestones.get(task.board, ()), task.milestone):
        message = f"names “{task.milestone}”, which is not a milestone"
        yield "milestone", Fault.BAD_LINK, message, "name one that is, or none"
    issue = view.resolve(task.parent) if task.parent else None
    if task.parent and not (issue and issue.type is ItemType.ISSUE and not issue.parent and issue.board == task.board):
        message = f"has the parent {link_ref(task.parent)}, which is not an issue of its board"
        yield "parent", Fault.BAD_LINK, message, "name one that is, or none"


def _identity(view: View, item: Item) -> Iterator[_Finding]:
    if twins := [other.path for other in view.matching(item.id) if other.path != item.path]:
        yield "", Fault.DUPLICATE_ID, f"{item.ref} has the same id as {twins[0]}", REPAIR_HINT
    elif rivals := [other.name for other in view.matching(item.ref) if other.path != item.path]:
        yield "", Fault.DUPLICATE_NUMBER, f"{item.ref} is also the number of {rivals[0]}", REPAIR_HINT
    if item.name.key != item.board:
        yield "", Fault.WRONG_BOARD, f"{item.ref} lies in the folder of board {item.board}", REPAIR_HINT


def _fields(view: View, item: Item) -> Iterator[_Finding]:
    board = view.boards.get(item.board)
    if board is None:
        fix = f"restore boards/{item.board}/board.md, or: mustered board add {item.board}"
        yield "status", Fault.UNKNOWN_STATUS, f"there is no board {item.board}", fix
    elif item.stage is Stage.UNKNOWN:
        message = f"{item.ref} has the status “{item.status}”, which is not a column"
        yield "status", Fault.UNKNOWN_STATUS, message, board.suggest_column(item.status)
    if item.assignee and item.assignee not in view.members and item.assignee not in view.departed:
        message = f"{item.ref} is assigned to “{item.assignee}”, who is not a member"
        yield "assignee", Fault.UNKNOWN_ASSIGNEE, message, suggest(item.assignee, view.members)
    if item.milestone and not milestone_of(view, item):
        titles = [milestone.title for milestone in view.milestones.get(item.board, ())]
        fix = suggest(item.milestone, titles) if titles else "add that milestone, or remove the line"
        yield "milestone", Fault.BAD_LINK, f"{item.ref} names “{item.milestone}”, which is not a milestone", fix


def _links(view: View, item: Item) -> Iterator[_Finding]:
    for kind in LinkKind:
        for link in item.links(kind):
            if view.resolve(link):
                continue
            target = link_target(link)
            if view.matching(target):
                yield kind, Fault.BAD_LINK, f"{kind} names {link}, a number that two items have", REPAIR_HINT
            elif view.was_deleted(target):
                fix = REPAIR_HINT if link_id(link) else "remove it"
                yield kind, Fault.BAD_LINK, f"{kind} names {link}, which was deleted", fix
            else:
                yield (kind, Fault.BAD_LINK, f"{kind} names {link}, which does not exist", "correct or remove it")
    # Every cycle holds a blocker or a parent that is itself a task, so other items need no search.
    parent = view.resolve(item.parent) if item.parent else None
    if (item.blocked_by or (parent and parent.parent)) and (cycle := cycle_through(view, item, only_open=True)):
        message = f"these items wait on each other: {describe_cycle(cycle)}"
        yield LinkKind.BLOCKED_BY, Fault.CYCLE, message, "remove one of the links with: mustered unlink"
