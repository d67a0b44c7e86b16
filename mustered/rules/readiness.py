"""Whether an item can move, and if not, why."""

from mustered.model.boards import Stage
from mustered.model.frozen import frozen
from mustered.model.items import PLAN_HOLD, Item, ItemType, State
from mustered.rules.board_queries import View, children, holding_up, open_blockers, parent_of, unknown_blockers
from mustered.rules.routing import missing_skill

STOPPED_BY = "stopped by "
"""How the hold begins that an item gets when a person ends its run."""


@frozen
class Reason:
    text: str
    fix: str | None = None
    page: str | None = None
    """Where in the web app it is mended, unless that is the item's own page."""


def obstacles(view: View, item: Item) -> list[Reason]:
    """What keeps an open item from being worked on. An item with any of these wakes nobody."""
    found = []
    if item.broken:
        found.append(Reason(f"its file cannot be read: {item.path}", "mustered check", "/problems"))
    elif item.stage is Stage.UNKNOWN:
        found.append(Reason(f"“{item.status}” is not a column", f"mustered move {item.ref} COLUMN"))
    if person := stopped_by(item):
        text = f"{person} stopped it, and it stays stopped until a person starts, moves, assigns or comments on it"
        found.append(Reason(text, f"mustered run start {item.ref}"))
    elif item.hold == PLAN_HOLD:
        found.append(_waiting_for_approval(parent_of(view, item) or item))
    elif item.hold:
        found.append(Reason(f"it is on hold ({item.hold})", "a person moves or assigns it"))
    if item.stage is Stage.BACKLOG:
        board = view.boards[item.board]
        text = f"it is in {board.column(item.status).name}, which wakes nobody"
        found.append(Reason(text, f"mustered move {item.ref} {board.start.id}"))
    for link in unknown_blockers(view, item):
        found.append(Reason(f"it is blocked by “{link}”, which names no item", "mustered check", "/problems"))
    return found + [_waiting_on(item, blocker) for blocker in holding_up(view, item)]


def stopped_by(item: Item) -> str | None:
    return item.hold.removeprefix(STOPPED_BY) if item.hold and item.hold.startswith(STOPPED_BY) else None


def _waiting_for_approval(issue: Item) -> Reason:
    text = f"it waits for a person to approve the plan of {issue.ref}"
    return Reason(text, f"mustered plan approve {issue.ref}", f"/items/{issue.ref}#approval")


def _waiting_on(item: Item, blocker: Item) -> Reason:
    holder = blocker.assignee or "nobody"
    if blocker.type is ItemType.QUESTION:
        return Reason(
            f"it waits for {holder} to answer {blocker.ref}: {blocker.marked_title}",
            f"mustered comment {blocker.ref} ANSWER",
            f"/items/{blocker.ref}",
        )
    return Reason(
        f"it is blocked by {blocker.ref} ({blocker.status}, with {holder}): {blocker.marked_title}",
        f"finish {blocker.ref}, or: mustered unlink {item.ref} --blocked-by {blocker.ref}",
    )


def state(view: View, item: Item) -> State:
    if item.stage is Stage.DONE:
        return State.DONE
    if item.stage is Stage.BACKLOG:
        return State.BACKLOG
    if obstacles(view, item):
        return State.WAITING
    if item.stage is Stage.WORKING:
        return State.WORKING
    # A column's default skill is only a preference: anyone may pick up an item that lacks just that.
    needs_someone = (item.skill or item.handed_off_by) and missing_skill(view, item)
    if needs_someone or any(child.is_open for child in children(view, item)):
        return State.WAITING
    return State.READY


def explain(view: View, item: Item) -> list[Reason]:
    """Everything on the board that bears on when this item moves next."""
    if not item.is_open:
        return [Reason("it is done")]
    found = obstacles(view, item)
    held = any(child.is_open and child.hold == PLAN_HOLD for child in children(view, item))
    found += [_waiting_for_approval(item)] if held and item.hold != PLAN_HOLD else []
    for child in children(view, item):
        if child.is_open and child.hold != PLAN_HOLD and child not in open_blockers(view, item):
            text = f"its {child.type} {child.ref} is open ({child.status}, with {child.assignee or 'nobody'})"
            found.append(Reason(text, f"mustered why {child.ref}"))
    assign = f"mustered edit {item.ref} --assignee HANDLE"
    if skill := missing_skill(view, item):
        but = f" but its author, {item.handed_off_by}," if item.handed_off_by else ""
        fix = f"mustered member edit HANDLE --skill {skill}, or: {assign}"
        found.append(Reason(f"it needs {skill}, and nobody{but} has that skill", fix, "/settings/people"))
    elif not item.assignee:
        found.append(Reason("nobody is assigned", f"mustered claim {item.ref}, or: {assign}"))
    elif item.assignee not in view.members:
        found.append(Reason(f"its assignee, {item.assignee}, is not a member", assign))
    return found
