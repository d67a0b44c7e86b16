"""Insights, the report and burn-ups."""

from datetime import datetime
from typing import Annotated
from zoneinfo import ZoneInfo

from mustered.insights import burnup, item_lives, ledger, measures, periods, report
from mustered.insights.item_lives import FOREVER, Past
from mustered.insights.shapes import BurnUp, Insights
from mustered.model.errors import Invalid, NotFound, suggest
from mustered.model.frozen import frozen
from mustered.model.items import ItemType
from mustered.model.runs import Run
from mustered.registry.action import Doc, action
from mustered.rules.permissions import Permission
from mustered.store.session import Session
from mustered.tracker.boards.milestones import Name
from mustered.tracker.shapes import BoardKey

Since = Annotated[str, Doc("A date, yesterday, monday, 24h, 7d, 2w or all.")]
Until = Annotated[str | None, Doc("The last day; now, unless given.")]

_TYPES = {"all": (ItemType.ISSUE, ItemType.TASK), "issue": (ItemType.ISSUE,), "task": (ItemType.TASK,)}


@frozen
class Report:
    markdown: str


def is_errand(_: Session, run: Run) -> bool:
    return bool(run.errand)


@action(Permission.READ, "GET /boards/{board}/insights")
def get_insights(
    session: Session,
    board: BoardKey = None,
    since: Since = "30d",
    until: Until = None,
    type: Annotated[str, Doc("What is counted: issue, task, or all for both.")] = "all",
) -> Insights:
    """Measure a board's flow, throughput, cycle and lead time, ageing work, waits, reviews and cost."""
    home, types = session.view.board(board), _TYPES.get(type.lower().removesuffix("s"))
    if types is None:
        raise Invalid(f"“{type}” is not a type to count", hint=suggest(type, _TYPES))
    past = _past(session)
    start = _beginning(session, past, home.key) if since.strip().lower() == "all" else since
    return measures.measure(past, home, periods.between(start, until, _now(session)), types)


@action(Permission.READ, "GET /report", offered=is_errand)
def get_report(
    session: Session,
    since: Since = "7d",
    until: Until = None,
    board: Annotated[str | None, Doc("Every board, unless given.")] = None,
) -> Report:
    """Get a stand-up or weekly summary in Markdown: what finished, what is under way, what waits, and what it cost."""
    keys = [board] if board else list(session.view.boards)
    if not keys:
        raise NotFound("there is no board to report on", hint="make one with: mustered board add KEY")
    return Report(report.write(session, [get_insights(session, key, since, until) for key in keys]))


@action(Permission.READ, "GET /boards/{board}/milestones/{name}/burn-up")
def get_burn_up(session: Session, name: Name, board: BoardKey = None) -> BurnUp:
    """Get how many items a milestone held over time, and how many of them were done."""
    milestone = session.view.milestone(board, name)
    return burn_ups(session, milestone.board)[milestone.name]


def burn_ups(session: Session, key: str) -> dict[str, BurnUp]:
    milestones = session.view.milestones.get(key)
    return burnup.burn_ups(_past(session), milestones, _now(session)) if milestones else {}


def _past(session: Session) -> Past:
    return item_lives.replay(ledger.current(session), session.view.settings.timezone)


def _now(session: Session) -> datetime:
    return session.now.astimezone(ZoneInfo(session.view.settings.timezone))


def _beginning(session: Session, past: Past, key: str) -> int:
    """When the board's first item was filed or finished, here or in the tracker that it came from."""
    times = (time for life in past.on(key) for time in (life.steps[0].at, life.filed, life.finish_before(FOREVER)))
    return min(filter(None, times), default=int(session.now.timestamp()))
