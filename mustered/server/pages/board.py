"""A board, as columns or as a list, today or on a past day."""

from datetime import date
from zoneinfo import ZoneInfo

from flask import request

from mustered.actions import guidance, templates
from mustered.agents import activity
from mustered.agents.activity import RunShape
from mustered.files.paths import ORGANIZATION
from mustered.model.boards import Board, Stage
from mustered.model.members import Member
from mustered.model.milestones import find
from mustered.model.runs import RunStatus
from mustered.server.pages.frame import Values, page
from mustered.store import listing, runs, search, trail
from mustered.store.listing import Condition, Order
from mustered.store.objects import Objects
from mustered.store.records import CONNECTIONS
from mustered.store.revisions import commit_at
from mustered.store.session import DAEMON, Session
from mustered.store.snapshot import Snapshot

_CARDS = 50
_LABELS = 200
_MOST_CARDS = 100_000


def runs_by_ref(session: Session) -> dict[str | None, RunShape]:
    """For each item the run to show: one under way before one that waits."""
    found = activity.list_runs(session, limit=0).items
    return {run.ref: run for run in sorted(found, key=lambda run: run.status is RunStatus.RUNNING)}


@page("board.html", "/", "/boards/<key>")
def board(session: Session, key: str | None = None) -> Values:
    view = session.view
    if not view.boards:
        return {"board": None}
    shown, at = view.board(key or next(iter(view.boards))), request.args.get("at")
    zone = ZoneInfo(view.settings.timezone)
    today = session.now.astimezone(zone).date()
    values = {
        "board": shown,
        "today": today.isoformat(),
        "days": max((today - (_first_day(session, zone) or today)).days, 0),
        "milestones": tuple(view.milestones.get(shown.key, ())),
        "labels": listing.labels(view, _LABELS),
    }
    if not at:
        return values | {
            "lanes": _lanes(view, shown, session.actor),
            "runs": runs_by_ref(session),
            "steps": _first_steps(session),
        }
    past = session.workspace.at(commit_at(session, Objects(session.workspace.git_dir), at))
    with Session.open(past, DAEMON) as then:
        lanes = _lanes(then.view, then.view.boards[shown.key], session.actor) if shown.key in then.view.boards else []
        return values | {"lanes": lanes, "runs": {}, "at": at}


def _first_day(session: Session, zone: ZoneInfo) -> date | None:
    """Of a board with items. An imported one may be older than the history."""
    if filed := listing.first_created(session.view):
        return max(date.fromisoformat(filed[:10]), trail.began(session.view, session.workspace).astimezone(zone).date())
    return None


def _lanes(view: Snapshot, shown: Board, me: Member) -> list[Values]:
    asked, wanted = request.args, Condition()
    if whose := asked.get("assignee"):
        wanted &= listing.assigned_to(view, whose, me)
    if label := asked.get("label"):
        wanted &= listing.labelled(label)
    if milestone := asked.get("milestone"):
        # On a past day it may not have existed.
        is_known = milestone == "none" or find(view.milestones.get(shown.key, ()), milestone)
        wanted &= listing.in_milestone(view, milestone, shown.key) if is_known else Condition("0")
    if words := asked.get("q", "").strip():
        wanted &= search.as_you_type(view, words, me)
    homeless = listing.equal("board", shown.key) & listing.equal("stage", Stage.UNKNOWN)
    lanes = []
    for column, where in [(None, homeless), *((column, listing.within(shown, column)) for column in shown.columns)]:
        limit = min(max(asked.get(f"n.{column.id if column else ''}", _CARDS, type=int), 1), _MOST_CARDS)
        order = Order.NEWEST if column == shown.done else Order.COLUMN
        cards = listing.summaries(view, where & wanted, order, limit)
        if column or cards:
            total = listing.count(view, where & wanted)
            lane = {"column": column, "stage": shown.stage(column), "cards": cards, "total": total}
            held = listing.count(view, where) if column and column.wip_limit else None
            lanes.append(lane | {"more": limit + _CARDS, "held": held})
    return lanes


def _first_steps(session: Session) -> Values | None:
    """Until an agent has run, what is done of the three steps to get there."""
    db = session.state
    has_run = runs.select(db, "started NOT NULL AND item_id != '' LIMIT 1")
    if has_run or not any(member.is_agent for member in session.view.members.values()):
        return None
    connected = CONNECTIONS.keys(db)
    waiting = [run for run in runs.find(db, RunStatus.QUEUED) if run.ref and run.agent_id in connected]
    return {
        "connected": bool(connected),
        "filed": listing.count(session.view, listing.OPEN),
        "first": next(iter(waiting), None),
    }


@page("values.html", "/boards/<key>/values")
def values(session: Session, key: str) -> Values:
    return {"board": session.view.board(key), "values": guidance.list_values(session, key).items}


@page("guidelines.html", "/boards/<key>/guidelines")
def guidelines(session: Session, key: str) -> Values:
    return {
        "board": session.view.board(key),
        "own": guidance.get_guidelines(session, key),
        "shared": guidance.get_guidelines(session, ORGANIZATION),
        "update": templates.get_template_update(session, key),
    }
