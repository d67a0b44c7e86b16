"""Which changes wake which agent. Changes are judged against the board as it stands after all of them."""

from collections.abc import Iterator, Set

from mustered.model.boards import Stage
from mustered.model.changes import Actor, Change, Topic, Verb
from mustered.model.frozen import frozen
from mustered.model.items import PLAN_HOLD, Item, ItemType, LinkKind, State
from mustered.model.members import SYSTEM, Member
from mustered.model.runs import Why
from mustered.rules.board_queries import View, children, is_started, linked, parent_of, tasks_of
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
    gist: str = ""
    """Stands for the words that caused it."""
    after: Item | None = None
    """Its issue, whose agent reads an answer first: that may have been a no."""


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
            is_freed = why in (Why.UNBLOCKED, Why.DEFINITION_OF_DONE) and (
                change.field == "status" or lifts_plan_hold(change)
            )
            after = _issue_that_asked(view, change, item) if is_freed else None
            found.append(Wakeup(agent, item, why, text, follows_a_close=is_freed, after=after))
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
        if lifts_plan_hold(change) and not actor.is_agent:
            yield item.assignee, item, Why.UNBLOCKED, f"{item.ref} no longer waits for its plan's approval"
        elif why := _for_assignee(view, actor, change, item):
            yield item.assignee, item, why, text

    closed = item is not None and not item.is_open and _was_open(view, change)
    if item and closed:
        for waiting in view.linking(item, LinkKind.BLOCKED_BY):
            done = "was answered" if item.type is ItemType.QUESTION else "is done"
            yield waiting.assignee, waiting, Why.UNBLOCKED, f"{item.ref} {done}, which frees {waiting.ref}"
            if item.type is ItemType.QUESTION and parent_of(view, item) == waiting:
                yield from _unstarted_tasks(view, waiting, f"{item.ref}, a question on {waiting.ref}, was answered")
    if item and change.field == LinkKind.BLOCKED_BY and _drops_a_question(view, change):
        yield from _unstarted_tasks(view, item, f"{item.ref} no longer waits for an answer")
    is_persons_comment = change.verb is Verb.COMMENTED and actor.name in view.members and not actor.is_agent
    if item and is_persons_comment and item.type is ItemType.QUESTION and item.is_open:
        aside = (
            f"{text} (That comment did not close the question. Reply with a comment on {item.ref}, and end your run.)"
        )
        yield item.created_by, item, Why.MENTIONED, aside
    task_is_gone = closed or (change.verb is Verb.DELETED and change.field is None)
    left = change.old if change.field == LinkKind.PARENT else change.parent if task_is_gone else None
    if left and not (item and item.type is ItemType.QUESTION):
        for issue in view.matching(left):
            owner = view.members.get(issue.assignee or "")
            if owner and (wakeup := _all_tasks_done(view, issue, owner)):
                yield owner.handle, issue, wakeup.why, wakeup.text


def _issue_that_asked(view: View, change: Change, task: Item) -> Item | None:
    issue = parent_of(view, task)
    blockers = linked(view, issue, LinkKind.BLOCKED_BY) if issue else []
    return issue if any(each.id == change.item_id and each.type is ItemType.QUESTION for each in blockers) else None


def lifts_plan_hold(change: Change) -> bool:
    return change.field == "hold" and (change.old, change.new) == (PLAN_HOLD, None)


def _unstarted_tasks(view: View, issue: Item, text: str) -> Iterator[tuple[str | None, Item, Why, str]]:
    for task in tasks_of(view, issue):
        if not is_started(task):
            yield task.assignee, task, Why.UNBLOCKED, f"{text}, which frees {task.ref}"


def _drops_a_question(view: View, change: Change) -> bool:
    """A deleted blocker may have been one."""
    before, after = (set(filter(None, (refs or "").split(", "))) for refs in (change.old, change.new))
    dropped = map(view.resolve, before - after)
    return any(each is None or (each.type is ItemType.QUESTION and each.is_open) for each in dropped)


def _for_assignee(view: View, actor: Actor, change: Change, item: Item) -> Why | None:
    assigned = change.verb is Verb.CREATED or change.field == "assignee"
    if actor.name == item.assignee:
        # An agent's own edits never wake it, but work that it gives itself and has not started does.
        is_next_review = change.field == "status" and change.new == item.status and bool(item.handed_off_by)
        return Why.ASSIGNED if is_next_review or (assigned and state(view, item) is State.READY) else None
    if change.field in ("rank", "ref", "review"):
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
    text = f"Every task of {issue.ref} is done. Run the definition-of-done check on its acceptance criteria."
    return Wakeup(agent, issue, Why.DEFINITION_OF_DONE, text)
