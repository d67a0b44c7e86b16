"""What an agent may close, and which edits it may not make to get there."""

from collections.abc import Iterable, Mapping, Set

from mustered.model.boards import Column, Stage
from mustered.model.errors import Forbidden, Refused
from mustered.model.items import PLAN_HOLD, Item, ItemType
from mustered.model.members import Member
from mustered.rules.board_queries import View, children, column_of, open_blockers, parent_of, refs, tasks_of
from mustered.rules.readiness import stopped_by

_ASK = "ask the issue's owner or a person, or propose the change (--propose)"


def check_close(view: View, actor: Member, item: Item) -> None:
    """People close anything. Agents close neither unfinished nor unreviewed work."""
    if not actor.is_agent:
        return
    if item.hold == PLAN_HOLD:
        if not _calls_off(view, actor, item):
            raise Forbidden(f"{item.ref} waits for a person to approve its plan", hint="its issue's owner can drop it")
    elif item.hold:
        raise Forbidden(f"{item.ref} is on hold", hint="a person has to move or assign it first")
    if unfinished := [child for child in children(view, item) if child.is_open]:
        raise Refused(
            f"{item.ref} has open tasks: {refs(unfinished)}",
            hint="an agent closes an issue after its last task; you are woken then",
        )
    if not _calls_off(view, actor, item):
        check_answered(view, actor, open_blockers(view, item))
    if item.type is ItemType.QUESTION:
        if actor.handle != item.assignee:
            raise Forbidden(f"{item.ref} is a question for {item.assignee}", hint="wait for the answer")
    elif item.handed_off_by:
        if reason := _bar_to_review(view, actor, item):
            raise Forbidden(reason, hint="leave it to a reviewer")
    elif tasks := tasks_of(view, item):
        for column in _reviews(view, item):
            if _needs_review(view, item, column) and not any(_needs_review(view, task, column) for task in tasks):
                raise Forbidden(
                    f"{actor.handle} cannot approve {item.ref}, since none of its tasks took a review",
                    hint="file the work as a task with its skill, or ask a person to close it",
                )
    elif not _calls_off(view, actor, item) and (review := _skipped_review(view, actor, item, item.assignee)):
        raise Forbidden(
            f"{actor.handle} cannot approve {item.ref} without a review",
            hint=f"move it to {review.name}, and a reviewer closes it; if it is not needed, {_ASK}",
        )


def next_review(view: View, agent: Member, item: Item, *, has_code: bool) -> Column | None:
    """Where the agent hands an item when its own part is done. Work that needs no further review has none."""
    columns, here = view.boards[item.board].columns, column_of(view, item)
    ahead = [each for each in columns[columns.index(here) + 1 if here else 0 :] if each.handoff]
    if item.handed_off_by:
        return next(iter(ahead), None)
    if tasks_of(view, item) or item.type is ItemType.QUESTION:
        return None
    if has_code or _skipped_review(view, agent, item, item.assignee):
        return next(iter(ahead or _reviews(view, item)), None)
    return None


def check_answered(view: View, actor: Member, blockers: Iterable[Item]) -> None:
    """An agent does not go on over a question that a person has yet to answer."""
    for each in blockers if actor.is_agent else ():
        if each.type is ItemType.QUESTION and each.is_open and _is_person(view, each.assignee):
            raise Forbidden(
                f"that waits for {each.assignee} to answer {each.ref}", hint="end your run; the answer wakes you"
            )


def check_edit(view: View, agent: Member, item: Item, fields: Mapping[str, object]) -> None:
    """An agent does not take a decision from a person, or clear the way for any agent to close something."""
    assignee, stays = fields.get("assignee", item.assignee), fields.get("status", item.status) == item.status
    if (person := stopped_by(item)) and not stays:
        raise Forbidden(f"{person} stopped the work on {item.ref}", hint="leave it until a person starts it again")
    if _is_person(view, item.assignee) and not _is_person(view, str(assignee)):
        if item.type is ItemType.QUESTION:
            raise Forbidden(f"{item.ref} is a question for {item.assignee}", hint="wait for the answer")
        if item.handed_off_by and stays:
            raise Forbidden(f"{item.assignee} is reviewing {item.ref}", hint="wait for the review")
    if assignee == agent.handle != item.assignee and stays and (reason := _bar_to_review(view, agent, item)):
        raise Forbidden(reason, hint="leave it to a reviewer")

    if item.skill and not _calls_off(view, agent, item):
        for column in _reviews(view, item):
            if item.skill not in column.exempt and fields.get("skill", item.skill) in (None, *column.exempt):
                raise Forbidden(f"that would take {item.ref} out of review", hint=_ASK)
    issue = parent_of(view, item)
    if "parent" in fields and view.resolve(str(fields["parent"] or "")) != issue:
        if item.type is ItemType.QUESTION or not item.is_open:
            raise Forbidden(f"only a person puts {item.ref} under another issue", hint="propose it (--propose)")
        if issue and not _plans(view, agent, issue):
            raise Forbidden(f"{agent.handle} cannot take {item.ref} out of the plan of {issue.ref}", hint=_ASK)


def sets_going(view: View, item: Item, fields: Mapping[str, object]) -> bool:
    """Whether an edit starts an item, hands it off, or takes it from under its issue."""
    board = view.boards[item.board]
    column = board.find(str(fields["status"])) if fields.get("status", item.status) != item.status else None
    leaves = "parent" in fields and view.resolve(str(fields["parent"] or "")) != parent_of(view, item)
    return leaves or bool(column and (column.handoff or board.stage(column) is Stage.WORKING))


def reach(view: View, agent: Member, item: Item) -> set[str]:
    """Which of an item and its tasks the agent could close on its own, after taking what routing could give it."""

    def could_hold(each: Item) -> bool:
        skill = each.skill or view.boards[item.board].start.skill
        return (each.handed_off_by or each.assignee) in (None, agent.handle) or skill in agent.skills

    def could_close(each: Item) -> bool:
        if each.type is ItemType.QUESTION:
            return each.assignee in (None, agent.handle)
        if each.handed_off_by and not _bar_to_review(view, agent, each):
            return True
        if (issue := parent_of(view, each)) and could_hold(issue) and _may_plan(view, agent, issue):
            return True
        return not _skipped_review(view, agent, each, None if could_hold(each) else each.handed_off_by or each.assignee)

    return {each.ref for each in (item, *children(view, item)) if could_close(each)}


def check_no_gain(view: View, agent: Member, edited: Item, before: Set[str]) -> None:
    """No single edit widens an agent's reach, so no series of edits does."""
    if gained := sorted(reach(view, agent, edited) - before):
        raise Forbidden(f"that would let {agent.handle} approve {', '.join(gained)}, which it may not", hint=_ASK)


def _bar_to_review(view: View, agent: Member, item: Item) -> str | None:
    column = column_of(view, item)
    if not (item.handed_off_by and column and column.handoff):
        return None
    if agent.handle == item.handed_off_by:
        return f"{agent.handle} wrote {item.ref} and cannot review it"
    if agent.handle != item.assignee and column.handoff not in agent.skills:
        return f"reviewing {item.ref} takes the skill {column.handoff}"
    return f"{item.assignee} is reviewing {item.ref}" if _is_person(view, item.assignee) else None


def _skipped_review(view: View, agent: Member, item: Item, holder: str | None) -> Column | None:
    """An agent with an exempt skill closes work of an exempt kind, unless another holds it."""
    for column in _reviews(view, item):
        if not (item.skill in (None, *column.exempt) and holder in (None, agent.handle) and _is_exempt(agent, column)):
            return column
    return None


def _calls_off(view: View, agent: Member, task: Item) -> bool:
    """An issue's owner may drop a task that is not its own work."""
    return _plans(view, agent, parent_of(view, task)) and agent.handle not in (task.assignee, task.handed_off_by)


def _plans(view: View, agent: Member, issue: Item | None) -> bool:
    return issue is not None and issue.assignee == agent.handle and _may_plan(view, agent, issue)


def _may_plan(view: View, agent: Member, issue: Item) -> bool:
    """Whoever is to build an issue could otherwise stand a task in for its review, and call that off."""
    return all(_is_exempt(agent, c) and issue.skill in (None, *c.exempt) for c in _reviews(view, issue))


def _needs_review(view: View, item: Item, column: Column) -> bool:
    """An item that names no skill is of its holder's kind."""
    if item.skill:
        return item.skill not in column.exempt
    holder = view.members.get(item.assignee or "")
    return holder is not None and not _is_exempt(holder, column)


def _reviews(view: View, item: Item) -> list[Column]:
    board = view.boards.get(item.board)
    return [column for column in board.columns if column.handoff] if board else []


def _is_exempt(member: Member, column: Column) -> bool:
    return not set(member.skills).isdisjoint(column.exempt)


def _is_person(view: View, handle: str | None) -> bool:
    member = view.members.get(handle or "")
    return member is not None and not member.is_agent
