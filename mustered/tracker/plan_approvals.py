"""Reading a plan that waits, approving it, and sending it back."""

from typing import Annotated

from mustered.model.errors import Forbidden, Invalid, Refused
from mustered.model.items import Item
from mustered.model.plans import Plan
from mustered.model.times import instant
from mustered.model.words import counted
from mustered.registry.action import Doc, action
from mustered.rules import plan_first
from mustered.rules.board_queries import refs, tasks_of
from mustered.rules.permissions import Permission
from mustered.rules.readiness import obstacles
from mustered.store.disk.sqlite import atomic
from mustered.store.git.commit_messages import START_NOW
from mustered.store.session import Session
from mustered.store.state import plans
from mustered.store.state.plans import CHANGE_REQUESTS, ChangeRequest
from mustered.store.transaction import Transaction
from mustered.tracker import shapes
from mustered.tracker.items import comments, edits
from mustered.tracker.plans import clearances, holds, showings, waiting_plans
from mustered.tracker.shapes import Done, Page
from mustered.tracker.sync import leadership

Issue = Annotated[str, Doc("The issue, or one of its tasks.")]


@action(Permission.READ, "GET /plans", command="plan list")
def list_plans(session: Session) -> Page[Plan]:
    """List the plans whose tasks wait for an approval."""
    issues = waiting_plans.issues_with_held_steps(session)
    return shapes.page(session.view, [waiting_plans.plan_of(session, issue) for issue in issues])


@action(Permission.READ, "GET /items/{ref}/plan", command="plan show REF")
def get_plan(session: Session, ref: Issue) -> Plan:
    """Show an issue's open tasks in their order, with who would do each, and which of them wait for an approval."""
    issue, me = _issue(session, ref), session.me
    held = waiting_plans.held_steps(session, issue)
    if held and me and not (me.is_agent or session.workspace.is_read_only):
        showings.note_shown(session, issue, held)
    return waiting_plans.plan_of(session, issue)


@action(Permission.PERSON, "POST /items/{ref}/plan/approve", command="plan approve REF")
def approve_plan(
    tx: Transaction,
    ref: Issue,
    version: Annotated[str | None, Doc("The plan's `version` as you read it. Any other is refused.")] = None,
) -> Done:
    """Approve the tasks that wait, and start them at once. It is refused if the plan has grown since you read it."""
    issue, held = _waiting(tx, ref)
    showings.check_read(tx, issue, held, version)
    starting = [task for task in waiting_plans.plan_of(tx, issue).tasks if task.starts]
    for step in held:
        tx.edit_item(step, {"hold": None})
    tx.say(issue.ref, f"approve the plan ({refs(held)})")
    with atomic(tx.state):
        for step in held:
            clearances.approve(tx, step)
        plans.end_round(tx.state, issue.id)
        plans.forget_showings(tx.state, issue.id)
    starts = ", ".join(f"{task.assignee} starts {task.ref}" for task in starting)
    return Done(f"Approved {counted(len(held), 'task')} of {issue.ref}" + (f": {starts}" if starts else ""))


@action(Permission.PERSON, "POST /items/{ref}/plan/changes", command="plan changes REF TEXT")
def request_plan_changes(tx: Transaction, ref: Issue, body: Annotated[str, Doc("What should change.")]) -> Done:
    """Send a plan back to its planner, with a comment on the issue. Its tasks go on waiting."""
    return send_back(tx, ref, body)


def send_back(tx: Transaction, ref: str, body: str, comment_id: str | None = None) -> Done:
    issue, held = _waiting(tx, ref)
    if not body.strip():
        raise Invalid("say what should change")
    if not issue.is_open:
        raise Refused(f"{issue.ref} is done, so its planner would not wake", hint="reopen it, or drop its tasks")
    if issue in held and not issue.handed_off_by:  # It was to be built as it is, so it goes back to triage.
        edits.change(tx, issue, {"assignee": None, "skill": None})
        issue = tx.item_at(issue.path)
    planner = tx.view.members.get(waiting_plans.planner_of(tx, issue, waiting_plans.held_steps(tx, issue)) or "")
    is_woken = planner is None or planner == tx.actor or (planner.is_agent and planner.handle == issue.assignee)
    lead_in = "Please change the plan:" if is_woken or not planner else f"@{planner.handle}, please change the plan:"
    comments.write_comment(tx, issue, f"{lead_in}\n\n{body}", comment_id)
    tx.trailers.append(START_NOW)
    request = ChangeRequest(
        tx.actor.handle, planner.handle if planner else None, instant(tx.now), plan_first.version(tx.view, held)
    )
    with atomic(tx.state):
        plans.end_round(tx.state, issue.id)
        CHANGE_REQUESTS.put(tx.state, issue.id, request)
    if planner is None:
        return Done(f"Commented on {issue.ref}. It has no planner, so its plan still waits")
    held_up = [each.text for each in obstacles(tx.view, issue)] if planner.is_agent and issue not in held else []
    delay = f". {issue.ref} waits first, since {held_up[0]}" if held_up else ""
    return Done(f"Sent the plan of {issue.ref} back to {planner.handle}{delay}")


def _issue(session: Session, ref: str) -> Item:
    return plan_first.issue_of(session.view, session.view.item(ref))


def _waiting(tx: Transaction, ref: str) -> tuple[Item, list[Item]]:
    if clearances.is_an_agents(tx):
        raise Forbidden(f"only a person decides on a plan, and {tx.actor.handle} is connected as an agent")
    leadership.require_lead(tx)
    if not tx.on_main:
        raise Refused("a plan is decided on the board's own branch", hint="switch to it")
    issue = _issue(tx, ref)
    for item in (issue, *tasks_of(tx.view, issue)):  # The daemon may not have read a hand-made commit yet.
        holds.mirror(tx, item)
    issue = tx.item_at(issue.path)
    if held := waiting_plans.held_steps(tx, issue):
        return issue, held
    is_planned = clearances.is_plan_first(tx, issue)
    why = "it has no tasks yet" if is_planned and not tasks_of(tx.view, issue) else "none of its tasks needs one"
    raise Refused(f"no plan of {issue.ref} waits for an approval: {why}", hint=f"mustered why {issue.ref}")
