"""What a plan's approval covers, as far as the board's files tell."""

import hashlib
import re
from collections.abc import Iterable

from mustered.model.boards import Stage
from mustered.model.items import Item, LinkKind
from mustered.model.members import Member
from mustered.rules.absence import cover, in_charge
from mustered.rules.board_queries import View, linked, parent_of, tasks_of
from mustered.rules.run_roles import Moment, moment_of


def issue_of(view: View, item: Item) -> Item:
    """The item whose plan it is a step of. One with no issue is its own plan."""
    return parent_of(view, item) or item


def is_built_as_it_is(view: View, issue: Item) -> bool:
    """An agent is to write its code, or has written it, with no tasks in between."""
    worker = view.members.get(issue.handed_off_by or issue.assignee or "")
    if not (worker and worker.is_agent) or issue.stage is Stage.UNKNOWN or tasks_of(view, issue):
        return False
    return bool(issue.handed_off_by) or moment_of(view, worker, issue) is Moment.BUILD


def scope(task: Item) -> str:
    """Stands for what the task asks for. Ticking a criterion or rewrapping a line does not change it."""
    return _digest(re.sub(r"\[[xX]\]", "[ ]", f"{task.title} \0 {task.description}").split())


def version(view: View, steps: Iterable[Item]) -> str:
    """Stands for all that an approval shows: the tasks, their order and who would do them."""

    def shown(task: Item) -> tuple[str, ...]:
        blockers = sorted(blocker.id for blocker in linked(view, task, LinkKind.BLOCKED_BY))
        return task.id, scope(task), task.assignee or "", *blockers

    return _digest(sorted(" ".join(shown(task)) for task in steps))


def approver(view: View, issue: Item) -> Member | None:
    """Whom a plan is put to: the person who filed its issue, or else the board's creator. Anyone may approve it."""
    board = view.boards.get(issue.board)
    handles = (None if issue.is_imported else issue.created_by, board.created_by if board else None)
    people = (member for handle in handles if (member := view.members.get(handle or "")) and not member.is_agent)
    person = next(people, None) or in_charge(view)
    return (cover(view, person) or person) if person and person.is_away else person


def _digest(words: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(words).encode()).hexdigest()[:20]
