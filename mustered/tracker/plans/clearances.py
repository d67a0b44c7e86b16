"""Whether a task may start, going by the approvals in the leader's state."""

from mustered.model.errors import Forbidden
from mustered.model.items import PLAN_HOLD, Item, ItemType
from mustered.rules import plan_first
from mustered.rules.board_queries import is_started, parent_of, tasks_of
from mustered.rules.plan_first import issue_of
from mustered.store.session import Session
from mustered.store.state import runs
from mustered.store.state.plans import CLEARANCES, FLAGS, WAITS, Clearance
from mustered.store.state.records import CONNECTIONS


def is_plan_first(session: Session, issue: Item) -> bool:
    board, db = session.view.boards.get(issue.board), session.state
    return bool(
        issue.plan_first or (board and board.plan_first) or FLAGS.get(db, issue.id) or FLAGS.get(db, issue.board)
    )


def is_under_a_plan(session: Session, item: Item) -> bool:
    """An issue keeps its own flag when it is made a task of another."""
    return is_plan_first(session, item) or is_plan_first(session, issue_of(session.view, item))


def waits(session: Session, item: Item) -> bool:
    """Whether it needs an approval that it lacks, whatever its file says."""
    if not item.is_open:
        return False
    if session.other_leader:
        return item.hold == PLAN_HOLD
    issue, cleared = issue_of(session.view, item), CLEARANCES.get(session.state, item.id)
    if cleared == WAITS:
        return True
    if is_its_own_plan(session, item) and not plan_first.is_built_as_it_is(session.view, item):
        return False
    if cleared and cleared.issue_id == issue.id:
        return cleared.scope not in (None, plan_first.scope(item)) and not has_begun(session, item)
    return item.hold == PLAN_HOLD or (item.type is not ItemType.QUESTION and is_under_a_plan(session, item))


def approve(session: Session, task: Item) -> None:
    CLEARANCES.put(session.state, task.id, Clearance(issue_of(session.view, task).id, plan_first.scope(task)))


def is_an_agents(session: Session) -> bool:
    """Whether an agent makes this call. A commit can change a member's role, so the state is asked too."""
    me = session.actor
    return bool(me.is_agent or session.caller.run_id or CONNECTIONS.get(session.state, me.id))


def check_cleared(session: Session, item: Item) -> None:
    if session.actor.is_agent and waits(session, item):
        raise Forbidden(
            f"{item.ref} waits for a person to approve the plan of {issue_of(session.view, item).ref}",
            hint="end your run; the approval starts it",
        )


def check_is_a_step(session: Session, item: Item) -> None:
    """A question, or an issue that has tasks, is never held, so its code would land with no approval."""
    view, issue = session.view, issue_of(session.view, item)
    is_never_held = item.type is ItemType.QUESTION or tasks_of(view, item)
    if is_never_held and is_plan_first(session, issue) and not (session.other_leader or was_approved(session, issue)):
        raise Forbidden(
            f"no person has approved a plan of {issue.ref}, so the code of {item.ref} is not merged",
            hint="file the work as a task of the issue, or ask a person to merge it",
        )


def was_approved(session: Session, issue: Item) -> bool:
    found = (CLEARANCES.get(session.state, item.id) for item in (issue, *tasks_of(session.view, issue)))
    return any(cleared and cleared.scope for cleared in found)


def is_its_own_plan(session: Session, item: Item) -> bool:
    """Such an issue waits only while it is with a builder, so that a planner can take it back."""
    return parent_of(session.view, item) is None and is_plan_first(session, item)


def has_begun(session: Session, item: Item) -> bool:
    """A planner's run on an issue is not the start of its building."""
    started = (run for run in runs.find(session.state, item_id=item.id) if run.started)
    return is_started(item) or any(item.parent or run.agent == item.assignee for run in started)


def was_dropped(session: Session, task: Item) -> bool:
    return not task.is_open and CLEARANCES.get(session.state, task.id) == WAITS
