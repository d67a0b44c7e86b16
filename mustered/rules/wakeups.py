"""Which changes wake which agent. Changes are judged against the board as it stands after all of them."""

from collections.abc import Iterator, Set

from mustered.model.boards import Stage
from mustered.model.changes import Actor, Change, Topic, Verb
from mustered.model.frozen import frozen
from mustered.model.items import Item, ItemType, LinkKind, State
from mustered.model.members import SYSTEM, Member
from mustered.model.runs import Why
from mustered.rules.board_queries import View, children, tasks_of
from mustered.rules.readiness import obstacles, state

MOST_ITEMS_A_COMMIT = 25
"""A commit that would wake agents on more existing items waits for a person."""


@frozen
class Wakeup:
    agent: Member
    item: Item
    why: Why
    text: str
    follows_a_close: bool = False
    """Another item was answered, approved, merged or done, so nobody is still typing on this one."""


def can_wake(view: View, agent: Member, item: Item, *, mentioned: bool = False) -> bool:
    if not agent.is_agent:
        return False
    if not item.is_open:
        return mentioned and not item.broken and not item.hold
    return (mentioned or item.assignee == agent.handle) and not obstacles(view, item)


def wakeups(view: View, actor: Actor, change: Change, addressees: Set[str] = frozenset()) -> list[Wakeup]:
    """`addressees` are the handles that the change mentions."""
    found = []
    for handle, item, why, text in _candidates(view, actor, change, addressees) if change.topic is Topic.ITEM else ():
        agent = view.members.get(handle or "")
        mentioned = why is Why.MENTIONED
        # Nothing would repeat a mention, so on a blocked item its run is queued, and waits.
        deferred = mentioned and agent and agent.is_agent and state(view, item) is State.WAITING
        if agent and (deferred or can_wake(view, agent, item, mentioned=mentioned)):
            is_freed = why in (Why.UNBLOCKED, Why.DEFINITION_OF_DONE) and change.field == "status"
            found.append(Wakeup(agent, item, why, text, follows_a_close=is_freed))
    return found


def standing_work(view: View, item: Item) -> Wakeup | None:
    """The wake-up for an item whose changes no daemon saw, such as on a new leader's first pass."""
    agent = view.members.get(item.assignee or "")
    if not agent or not can_wake(view, agent, item) or any(c.is_open for c in children(view, item)):
        return None
    return _all_tasks_done(view, item, agent) or Wakeup(agent, item, Why.ASSIGNED, f"{item.ref} is yours")


def move_ends_run(view: View, item: Item, status: str, agent: str) -> bool:
    """An agent's move of its item ends its run, unless that only starts the work. A reviewer's sending back ends it."""
    board = view.boards.get(item.board)
    return item.assignee != agent or not board or board.stage(board.find(status)) is not Stage.WORKING


def _candidates(
    view: View, actor: Actor, change: Change, addressees: Set[str]
) -> Iterator[tuple[str | None, Item, Why, str]]:
    item = next(iter(view.matching(change.item_id)), None) if change.item_id else None
    text = f"{actor.name}: {change.subject} {change.text}"
    if item:
        if not actor.is_agent:
            for handle in sorted(addressees):
                yield handle, item, Why.MENTIONED, text
        if why := _for_assignee(view, actor, change, item):
            yield item.assignee, item, why, text

    closed = item is not None and not item.is_open and _was_open(view, change)
    if item and closed:
        for waiting in view.linking(item, LinkKind.BLOCKED_BY):
            done = "was answered" if item.type is ItemType.QUESTION else "is done"
            yield waiting.assignee, waiting, Why.UNBLOCKED, f"{item.ref} {done}, which frees {waiting.ref}"
    task_is_gone = closed or (change.verb is Verb.DELETED and change.field is None)
    left = change.old if change.field == LinkKind.PARENT else change.parent if task_is_gone else None
    if left and not (item and item.type is ItemType.QUESTION):
        for issue in view.matching(left):
            owner = view.members.get(issue.assignee or "")
            if owner and (wakeup := _all_tasks_done(view, issue, owner)):
                yield owner.handle, issue, wakeup.why, wakeup.text


def _for_assignee(view: View, actor: Actor, change: Change, item: Item) -> Why | None:
    assigned = change.verb is Verb.CREATED or change.field == "assignee"
    if actor.name == item.assignee:
        # An agent's own edits never wake it, but work that it gives itself and has not started does.
        return Why.ASSIGNED if assigned and state(view, item) is State.READY else None
    if change.field in ("rank", "ref"):
        return None
    if change.field == "comment" and (actor.is_agent or actor.name == SYSTEM.handle):
        return None
    return Why.ASSIGNED if assigned else Why.CHANGED


def _was_open(view: View, change: Change) -> bool:
    board = view.boards.get(change.board or "")
    return change.field == "status" and board is not None and board.find(change.old or "") != board.done


def _all_tasks_done(view: View, issue: Item, agent: Member) -> Wakeup | None:
    tasks = tasks_of(view, issue)
    if not tasks or any(task.is_open for task in tasks):
        return None
    text = f"Every task of {issue.ref} is done. Run the definition-of-done check."
    return Wakeup(agent, issue, Why.DEFINITION_OF_DONE, text)
