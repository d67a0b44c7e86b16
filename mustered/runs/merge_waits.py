"""An item that waits for its checks or for the merge queue. It needs no run, and has not stalled."""

from mustered.model.code import Pull
from mustered.model.items import Item
from mustered.model.members import Member
from mustered.model.merge_queue import Approval, Cause, Step
from mustered.model.runs import Run
from mustered.rules.readiness import Reason
from mustered.runs import connection_pauses, limits
from mustered.runs.reviews import standings
from mustered.store.session import Session
from mustered.store.state import merge_queue, repositories
from mustered.store.state.merge_queue import APPROVALS
from mustered.tracker.sync import leadership

_PAGE = "/merge-queue"


def holds_review(session: Session, run: Run) -> bool:
    """A review waits for the checks, and for a merge that is under way, if a server runs. A mention does not."""
    db, is_addressed = session.state, any(reason.why.is_addressed for reason in run.reasons)
    if is_addressed or not (run.item_id and (item := next(iter(session.view.matching(run.item_id)), None))):
        return False
    waits = item.handed_off_by and (
        merge_queue.unseen_since(db, item, run.queued)
        or merge_queue.awaiting_checks(db, item)
        or merge_queue.is_approved_for(db, item.id, run.agent_id)
    )
    return bool(waits) and leadership.is_serving(session.workspace)


def reason(session: Session, item: Item) -> Reason | None:
    for pull in repositories.pulls_of(session.state, item.id):
        approval = APPROVALS.get(session.state, pull.key) if pull.is_open else None
        if approval and approval.is_queued:
            if wait := standings.wait_of(session, approval):
                text = f"{approval.approver} approved {pull.name}, and {wait.text}"
                return Reason(text, wait.fix, f"/items/{item.ref}/pulls/{pull.number}")
            if cause := obstacle(session, approval):
                return Reason(f"{pull.name} is in the merge queue, and {cause.text}", cause.hint, _PAGE)
            if approval.step is Step.HANDED_OVER and approval.cause:
                return Reason(f"{pull.name} is approved, and {approval.cause.text}", "mustered pr queue", _PAGE)
            doing = "being checked in" if approval.step is Step.CHECKING else "in"
            return Reason(f"{pull.name} is {doing} the merge queue, and lands by itself", "mustered pr queue", _PAGE)
        if approval and approval.stopped_by and (approval.head, approval.status) == (pull.head_commit, item.status):
            text = f"{approval.stopped_by} took {pull.name} out of the merge queue"
            return Reason(text, f"mustered pr merge {item.ref}, or comment on it")
    unchecked = merge_queue.awaiting_checks(session.state, item) if item.handed_off_by else None
    if unchecked and leadership.is_serving(session.workspace):
        return Reason(f"its review waits for the checks of {unchecked.name}", "mustered pr queue", _PAGE)
    return None


def approving_person(session: Session, pull: Pull) -> Member | None:
    """Where it is in the queue on a person's word."""
    approval = merge_queue.queued(session.state, pull)
    approver = session.view.member_with_id(approval.approver_id) if approval else None
    return approver if approver and not approver.is_agent else None


def obstacle(session: Session, approval: Approval) -> Cause | None:
    """What holds a queued pull request. A person who pauses all agents stops their merges too."""
    if wait := standings.wait_of(session, approval):
        return Cause(wait.text, wait.fix)
    pause, approver = connection_pauses.in_force(session, limits.EVERYONE), session.view.members.get(approval.approver)
    if pause and approval.is_queued and approver and approver.is_agent:
        return Cause(f"agents are paused: {pause.reason}", "mustered resume")
    return approval.cause if approval.step is Step.HELD else None
