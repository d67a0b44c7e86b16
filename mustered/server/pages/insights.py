"""A board's insights, its report and its milestones."""

from datetime import datetime
from zoneinfo import ZoneInfo

from flask import request

from mustered.insights import actions, ledger, phrases
from mustered.insights.shapes import Insights
from mustered.model.errors import Invalid
from mustered.server import charts
from mustered.server.pages.layout import Values, page
from mustered.store.session import Session
from mustered.tracker.boards import milestones

_DOTS = 400


def _period(default: str) -> tuple[str, str | None]:
    return request.args.get("since") or default, request.args.get("until") or None


@page("insights.html", "/boards/<key>/insights", reads=[actions.get_insights])
def insights(session: Session, key: str) -> Values:
    values = {"board": session.view.board(key), "say": phrases, "read": ledger.progress(session)}
    if values["read"] is not None:
        return values
    try:
        found = actions.get_insights(session, key, *_period("30d"), request.args.get("type") or "all")
    except Invalid as error:
        return values | {"mistake": error}
    return values | {
        "found": found,
        "flow": charts.areas(found.buckets, found.flow),
        "throughput": charts.bars(found.buckets, found.throughput),
        "times": {kind: _scatter(found, kind) for kind in ("cycle_time", "lead_time")},
    }


def _scatter(found: Insights, kind: str) -> Values:
    """A dot for each of the latest finished items: when it finished, and how long it took."""
    items = [item for item in found.finished if getattr(item, kind) is not None][:_DOTS]
    longest = max([getattr(found, kind).p85 or 0, *(getattr(item, kind) for item in items)])
    size, unit = (86400, " d") if longest >= 2 * 86400 else (3600, " h") if longest >= 2 * 3600 else (60, " min")
    start, end = (datetime.fromisoformat(moment) for moment in (found.since, found.until))
    zone, length = ZoneInfo(found.timezone), max((end - start).total_seconds(), 1)

    def x(moment: datetime) -> float:
        return round(max(100 * (moment - start).total_seconds() / length, 0), 2)

    places = [x(datetime.fromisoformat(day).replace(tzinfo=zone)) for day in found.buckets]
    axes = charts.axes(longest / size, charts.dated(found.buckets, places), unit)
    dots = [(x(datetime.fromisoformat(item.finished)), axes.y(getattr(item, kind) / size), item) for item in items]
    return {"axes": axes, "dots": dots, "size": size}


@page("report.html", "/boards/<key>/report", reads=[actions.get_report])
def report(session: Session, key: str) -> Values:
    values: Values = {"board": session.view.board(key), "read": ledger.progress(session)}
    if values["read"] is not None:
        return values
    try:
        return values | {"report": actions.get_report(session, *_period("7d"), key)}
    except Invalid as error:
        return values | {"mistake": error}


@page("milestones.html", "/boards/<key>/milestones", reads=[milestones.list_milestones, actions.get_burn_up])
def milestone_list(session: Session, key: str) -> Values:
    board = session.view.board(key)
    found = milestones.list_milestones(session, key).items
    read = ledger.progress(session) if found else None
    burn_ups = actions.burn_ups(session, board.key) if read is None else {}
    return {
        "board": board,
        "say": phrases,
        "milestones": found,
        "read": read,
        "burn_ups": burn_ups,
        "climbs": {
            m.name: charts.climb(burn_ups[m.name], m.due) for m in found if burn_ups and any(burn_ups[m.name].scope)
        },
    }
