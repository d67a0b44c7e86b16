"""What a person should look at first."""

from collections.abc import Sequence
from datetime import timedelta

from mustered.model.frozen import frozen
from mustered.model.items import ItemShape, ItemType
from mustered.model.plans import Plan
from mustered.model.runs import RunStatus
from mustered.model.times import instant, stamp
from mustered.registry.action import action
from mustered.rules.permissions import Permission
from mustered.runs import run_actions
from mustered.runs.run_actions import ApprovalShape, RunShape
from mustered.store.conditions import having
from mustered.store.index import lists, timeline
from mustered.store.session import Session
from mustered.store.state import notices, runs
from mustered.store.state.records import Table
from mustered.store.state.runs import Usage
from mustered.tracker import shapes
from mustered.tracker.items import reads
from mustered.tracker.items.reads import NoticeShape
from mustered.tracker.proposal_branches import Proposal
from mustered.tracker.shapes import PAGE, Limit
from mustered.tracker.sync import proposals

_BETWEEN_VISITS = timedelta(minutes=30)


@frozen
class Visit:
    previous: str
    latest: str


@frozen
class Overview:
    questions: Sequence[ItemShape]
    approvals: Sequence[ApprovalShape]
    plans: Sequence[Plan]
    proposals: Sequence[Proposal]
    held: Sequence[RunShape]
    notices: Sequence[NoticeShape]
    work: Sequence[ItemShape]
    since: str
    shipped: Sequence[ItemShape]
    running: Sequence[RunShape]
    day: Usage
    week: Usage
    questions_total: int
    notices_total: int
    work_total: int
    shipped_total: int


_VISITS = Table("visit", Visit)


@action(Permission.PERSON, "GET /home")
def get_overview(session: Session, limit: Limit = PAGE) -> Overview:
    """What needs you, your open work on every board, what shipped since your last visit, and what agents spent."""
    shapes.offset_of(None, limit)
    db, me, since = session.state, session.actor, _last_visit(session)
    questions, work = (reads.assigned(session, "me", limit, questions=asking) for asking in (True, False))
    with timeline.current(session.workspace, session.view) as history:
        moved = history.moved_since(since)
    ages = {item_id: age for age, item_id in enumerate(moved)}
    shipped = lists.picked("id", moved) & ~lists.OPEN & ~having(type=ItemType.QUESTION)
    shipped_total = session.view.count(shipped)
    return Overview(
        questions=questions.items,
        approvals=run_actions.list_approvals(session).items,
        plans=reads.plans_for(session, "me"),
        proposals=proposals.to_decide(session, proposals.list_proposals(session).items),
        held=[run_actions.run_shape(session, run) for run in runs.find(db, RunStatus.HELD)],
        notices=reads.shaped(session, notices.unread(db, me, limit)),
        work=work.items,
        since=since,
        shipped=lists.latest_first(session.view, shipped, [ages], limit or shipped_total),
        running=[run_actions.run_shape(session, run) for run in runs.find(db, RunStatus.RUNNING)],
        day=runs.usage(db, instant(session.now - timedelta(days=1))),
        week=runs.usage(db, instant(session.now - timedelta(days=7))),
        questions_total=questions.total,
        notices_total=notices.count(db, me, read=False),
        work_total=work.total,
        shipped_total=shipped_total,
    )


def _last_visit(session: Session) -> str:
    """Looking again within half an hour is the same visit."""
    me, now = session.actor.id, stamp(session.now)
    known = _VISITS.get(session.state, me)
    visit = known or Visit(stamp(session.now - timedelta(days=7)), now)
    if visit.latest < stamp(session.now - _BETWEEN_VISITS):
        visit = Visit(visit.latest, now)
    elif visit.latest < stamp(session.now - timedelta(minutes=1)):
        visit = Visit(visit.previous, now)
    if visit != known and not session.workspace.is_read_only:
        _VISITS.put(session.state, me, visit)
    return visit.previous
