"""What a person should look at first."""

from collections.abc import Sequence
from datetime import timedelta

from mustered.actions import proposals, reading
from mustered.actions.proposals import Proposal
from mustered.actions.reading import NoticeShape
from mustered.actions.registry import action
from mustered.agents import activity
from mustered.agents.activity import ApprovalShape, RunShape
from mustered.model.frozen import frozen
from mustered.model.items import ItemShape, ItemType
from mustered.model.runs import RunStatus
from mustered.model.times import instant, stamp
from mustered.rules.permissions import Permission
from mustered.store import runs, timeline
from mustered.store.listing import Condition
from mustered.store.records import Table
from mustered.store.runs import Usage
from mustered.store.session import Session
from mustered.store.summaries import summary

_BETWEEN_VISITS = timedelta(minutes=30)
_MOST_SHIPPED = 30


@frozen
class Visit:
    previous: str
    latest: str


@frozen
class Overview:
    questions: Sequence[ItemShape]
    approvals: Sequence[ApprovalShape]
    proposals: Sequence[Proposal]
    held: Sequence[RunShape]
    notices: Sequence[NoticeShape]
    work: Sequence[ItemShape]
    since: str
    shipped: Sequence[ItemShape]
    running: Sequence[RunShape]
    day: Usage
    week: Usage


_VISITS = Table("visit", Visit)


@action(Permission.PERSON, "GET /home")
def get_overview(session: Session) -> Overview:
    """What needs you, your open work on every board, what shipped since your last visit, and what agents spent."""
    db, view, inbox, since = session.state, session.view, reading.get_inbox(session), _last_visit(session)
    with timeline.current(session) as history:
        moves = history.page(Condition("field = 'status' AND time >= ?", (since,)), 500)
    moved = (
        item for item_id in dict.fromkeys(e.changes[0].item_id for e in moves) for item in view.matching(item_id or "")
    )
    shipped = [item for item in moved if not item.is_open and item.type is not ItemType.QUESTION][:_MOST_SHIPPED]
    return Overview(
        questions=[item for item in inbox.items if item.type is ItemType.QUESTION],
        approvals=activity.list_approvals(session).items,
        proposals=proposals.list_proposals(session).items,
        held=[activity.run_shape(session, run) for run in runs.find(db, RunStatus.HELD)],
        notices=inbox.notices,
        work=[item for item in inbox.items if item.type is not ItemType.QUESTION],
        since=since,
        shipped=[summary(view, item) for item in shipped],
        running=[activity.run_shape(session, run) for run in runs.find(db, RunStatus.RUNNING)],
        day=runs.usage(db, instant(session.now - timedelta(days=1))),
        week=runs.usage(db, instant(session.now - timedelta(days=7))),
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
