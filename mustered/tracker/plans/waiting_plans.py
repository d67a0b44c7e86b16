"""The plans that wait for an approval, and whose turn it is on each."""

from collections.abc import Sequence

from mustered.model.boards import Stage
from mustered.model.items import PLAN_HOLD, Item, LinkKind
from mustered.model.plans import Plan, PlannedTask, PlanStatus
from mustered.model.runs import RunStatus
from mustered.rules import plan_first
from mustered.rules.board_queries import awaited, tasks_of
from mustered.rules.plan import in_dependency_order
from mustered.store.index import lists
from mustered.store.index.summaries import references
from mustered.store.session import Session
from mustered.store.state import runs
from mustered.store.state.plans import CHANGE_REQUESTS


def steps_of(session: Session, issue: Item) -> list[Item]:
    """Its open tasks, after the issue itself where that waits."""
    tasks = [task for task in in_dependency_order(session.view, tasks_of(session.view, issue)) if task.is_open]
    return [issue, *tasks] if issue.is_open and issue.hold == PLAN_HOLD else tasks


def held_steps(session: Session, issue: Item) -> list[Item]:
    return [step for step in steps_of(session, issue) if step.hold == PLAN_HOLD]


def plan_of(session: Session, issue: Item) -> Plan:
    view, steps = session.view, steps_of(session, issue)
    held = [step for step in steps if step.hold == PLAN_HOLD]
    version, approver = plan_first.version(view, held), plan_first.approver(view, issue)
    status = _status(session, issue) if held else PlanStatus.CLEAR
    request = CHANGE_REQUESTS.get(session.state, issue.id) if status is PlanStatus.CHANGES_REQUESTED else None
    return Plan(
        issue.ref,
        str(issue.name),
        issue.marked_title,
        status,
        approver.handle if approver else None,
        request.planner if request else planner_of(session, issue, held),
        version,
        [_shown(session, step) for step in steps],
    )


def issues_with_held_steps(session: Session) -> list[Item]:
    issues = (plan_first.issue_of(session.view, step) for step in session.view.items(lists.HELD_FOR_A_PLAN))
    return list({issue.id: issue for issue in issues}.values())


def put_to(session: Session, handle: str | None) -> list[Item]:
    """The issues whose plans wait for that person, or for anyone. Every page counts them, so it reads no plan."""
    theirs = (
        issue
        for issue in issues_with_held_steps(session)
        if handle is None or ((person := plan_first.approver(session.view, issue)) and person.handle == handle)
    )
    return [issue for issue in theirs if _status(session, issue) is PlanStatus.WAITING]


def planner_of(session: Session, issue: Item, held: Sequence[Item]) -> str | None:
    """The agent that has the issue, or else whoever filed the latest of these tasks."""
    if any(step.id == issue.id for step in held):
        return None
    members, latest = session.view.members, sorted(held, key=lambda step: -step.name.number)
    if (owner := members.get(issue.assignee or "")) and owner.is_agent:
        return issue.assignee
    return next((step.created_by for step in latest if step.created_by in members), issue.assignee)


def _status(session: Session, issue: Item) -> PlanStatus:
    """A run that was cut off, as by a rate limit, may have filed only half of the tasks."""
    db = session.state
    if any(run.started or run.resumes for run in runs.find(db, RunStatus.RUNNING, RunStatus.QUEUED, item_id=issue.id)):
        return PlanStatus.DRAFTING
    request = CHANGE_REQUESTS.get(db, issue.id)
    if request is None:
        return PlanStatus.WAITING
    planner = session.view.members.get(request.planner or "")
    if planner and planner.is_agent:
        # A planner may answer and leave the plan as it was.
        is_back = any((run.started or "") >= request.asked for run in runs.find(db, item_id=issue.id))
    else:
        is_back = plan_first.version(session.view, held_steps(session, issue)) != request.version
    return PlanStatus.WAITING if is_back or not planner else PlanStatus.CHANGES_REQUESTED


def _shown(session: Session, step: Item) -> PlannedTask:
    after, is_held = awaited(session.view, step), step.hold == PLAN_HOLD
    starts = is_held and not after and step.assignee is not None and step.stage is not Stage.BACKLOG
    links = references(session.view, step, LinkKind.BLOCKED_BY)
    about = (step.ref, str(step.name), step.title, step.description)
    return PlannedTask(*about, step.assignee, step.skill, after, links, is_held, starts)
