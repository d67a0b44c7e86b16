"""Telling a person that a plan waits for them, and pressing as for a question when it goes on waiting."""

from dataclasses import replace
from datetime import datetime, timedelta

from mustered.messaging import reminders
from mustered.model.items import Item
from mustered.model.plans import Plan, PlanStatus
from mustered.model.times import instant
from mustered.model.words import counted
from mustered.store.disk.sqlite import atomic
from mustered.store.session import DAEMON, Session
from mustered.store.state import notices
from mustered.store.state.notices import NoticeKind
from mustered.store.state.plans import ASKINGS, Asking
from mustered.store.workspace import Workspace
from mustered.tracker.plans import waiting_plans
from mustered.tracker.team import alerts

KEY = r"plan (\S+) (\S+) \d"
"""Of its notices: the issue's id, since when the plan has waited, and the step."""
_HOURS = (0, reminders.REMIND_HOURS, reminders.ESCALATE_HOURS)
_IDLE_SECONDS = 3600.0


def chore(workspace: Workspace) -> float:
    with Session.open(workspace, DAEMON) as session:
        issues = waiting_plans.issues_with_held_steps(session)
        for issue_id in ASKINGS.keys(session.state) - {issue.id for issue in issues}:
            ASKINGS.delete(session.state, issue_id)
        due = [moment for issue in issues if (moment := _press(session, issue))]
        return min([*((moment - session.now).total_seconds() for moment in due), _IDLE_SECONDS])


def waits_since(session: Session, issue_id: str) -> str | None:
    return asking.since if (asking := ASKINGS.get(session.state, issue_id)) else None


def _press(session: Session, issue: Item) -> datetime | None:
    """Take the steps that are due, and return the time of the next."""
    db, plan = session.state, waiting_plans.plan_of(session, issue)
    if plan.status is not PlanStatus.WAITING or not plan.approver:
        return None
    asking = ASKINGS.get(db, issue.id)
    if asking is None or asking.approver != plan.approver:
        asking = Asking(plan.approver, instant(session.now))
    for step in range(asking.steps_taken, len(_HOURS)):
        due = datetime.fromisoformat(asking.since) + timedelta(hours=_HOURS[step])
        if step and due > session.now:
            return due
        with atomic(db):
            _tell(session, issue, plan, step, f"plan {issue.id} {asking.since} {step}")
            ASKINGS.put(db, issue.id, replace(asking, steps_taken=step + 1))
    return None


def _tell(session: Session, issue: Item, plan: Plan, step: int, once: str) -> None:
    person, held = session.view.members[plan.approver or ""], waiting_plans.held_steps(session, issue)
    page, about = f"/items/{issue.ref}#approval", f"“{issue.marked_title}”"
    if step == len(_HOURS) - 1:
        text = f"{person.handle} has not decided on the plan for {about} in {_HOURS[step]} hours"
        people = reminders.next_in_charge(session, issue, asked=person.handle)
        alerts.alert(session, people, text, once=once, item_id=issue.id, page=page)
    elif step or not all(each.created_by == person.handle and each.id != issue.id for each in held):
        waits = f"has waited {_HOURS[step]} hours" if step else "waits"
        text = f"The plan for {about} {waits} for your approval, with {counted(len(held), 'task')}"
        notices.tell(
            session.state, person, NoticeKind.APPROVAL, text, session.now, once=once, item_id=issue.id, page=page
        )
