"""A board, as columns or as a list, today or on a past day."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from zoneinfo import ZoneInfo

from flask import request

from mustered.code.checks import proposed_commands
from mustered.code.pulls import pull_requests
from mustered.files.paths import ORGANIZATION
from mustered.model.boards import Board, Stage
from mustered.model.members import Member
from mustered.model.names import as_handle
from mustered.model.runs import RunStatus
from mustered.runs import run_actions
from mustered.server.pages import long_lists, urls
from mustered.server.pages.cards import NewsByItem, RunsByRef
from mustered.server.pages.layout import Values, page
from mustered.server.pages.urls import BAD_FILTER
from mustered.store.conditions import NOTHING, Condition, having
from mustered.store.git import column_moves
from mustered.store.git.objects import Objects
from mustered.store.index import history_facts, lists, search
from mustered.store.index.lists import Order
from mustered.store.index.snapshot import Snapshot
from mustered.store.revisions import commit_at
from mustered.store.session import DAEMON, Session
from mustered.store.state import runs
from mustered.store.state.records import CONNECTIONS
from mustered.store.state.repositories import REPOSITORIES
from mustered.tracker.boards import boards, guidance, guideline_templates
from mustered.tracker.items import reads

_LABELS = 200


@page(
    "board.html",
    "/",
    "/boards/<key>",
    reads=[
        boards.get_board,
        reads.list_items,
        run_actions.list_runs,
        pull_requests.list_pull_requests,
        proposed_commands.propose_checks,
    ],
)
def board(session: Session, key: str | None = None) -> Values:
    view = session.view
    if not view.boards:
        return {"board": None}
    shown, at = view.board(key or next(iter(view.boards))), request.args.get("at")
    urls.settle_on(f"/boards/{shown.key}")
    zone, me, git_dir = ZoneInfo(view.settings.timezone), session.actor, session.workspace.git_dir
    today, labels = session.now.astimezone(zone).date(), lists.labels(view, _LABELS)
    values = {
        "board": shown,
        "today": today.isoformat(),
        "days": max((today - (_first_day(session, zone) or today)).days, 0),
        "milestones": tuple(view.milestones.get(shown.key, ())),
        "labels": labels,
        "label_count": lists.label_count(view) if len(labels) == _LABELS else len(labels),
    }
    wanted = _chosen(view, shown, me)
    try:
        wanted &= _typed(view, me)
    except BAD_FILTER as error:
        wanted, values["mistake"] = NOTHING, error
    if not at:
        return values | {
            "lanes": _lanes(view, git_dir, shown, wanted),
            "inherited": _inherited(view, shown, me),
            "runs": RunsByRef(session),
            "news": NewsByItem(session),
            "steps": _first_steps(session, shown.key),
        }
    with as_it_was(session, at) as then:
        try:
            wanted = _chosen(then, shown, me) & _typed(then, me)
        except BAD_FILTER:  # That member, column or milestone did not exist yet.
            wanted = NOTHING
        lanes = _lanes(then, git_dir, then.boards[shown.key], wanted) if shown.key in then.boards else []
        return values | {"lanes": lanes, "runs": {}, "at": at}


@contextmanager
def as_it_was(session: Session, at: str) -> Iterator[Snapshot]:
    past = session.workspace.at(commit_at(session, Objects(session.workspace.git_dir), at))
    with Session.open(past, DAEMON) as then:
        yield then.view


def _first_day(session: Session, zone: ZoneInfo) -> date | None:
    """Of a board with items. An imported one may be older than the history."""
    if filed := lists.first_created(session.view):
        return max(
            date.fromisoformat(filed[:10]), history_facts.began(session.view, session.workspace).astimezone(zone).date()
        )
    return None


def _chosen(view: Snapshot, shown: Board, me: Member) -> Condition:
    asked, wanted = request.args, Condition()
    if whose := asked.get("assignee"):
        wanted &= lists.assigned_to(view, whose, me)
    if label := asked.get("label"):
        wanted &= lists.labelled(label)
    if milestone := asked.get("milestone"):
        wanted &= lists.in_milestone(view, milestone, shown.key)
    return wanted


def _typed(view: Snapshot, me: Member) -> Condition:
    words = request.args.get("q", "").strip()
    return search.as_you_type(view, words, me) if words else Condition()


def _inherited(view: Snapshot, shown: Board, me: Member) -> Values:
    """What an issue that is added under these filters is filed with."""
    asked, whose = request.args, as_handle(request.args.get("assignee", ""))
    return {
        "board": shown.key,
        "assignee": me.handle if whose == "me" else whose if whose in view.members else None,
        "labels": [label] if (label := asked.get("label")) else [],
        "milestone": asked.get("milestone") or None,
    }


def _lanes(view: Snapshot, git_dir: Path, shown: Board, wanted: Condition) -> list[Values]:
    homeless = having(board=shown.key, stage=Stage.UNKNOWN)
    lanes = []
    for column, where in [(None, homeless), *((column, lists.within(shown, column)) for column in shown.columns)]:
        name, total = column.id if column else "", view.count(where & wanted)
        if not (column or total):
            continue
        if column == shown.done and total > 1:
            limit = min(long_lists.shown(name), total)
            cards = lists.latest_first(view, where & wanted, column_moves.latest(git_dir, view.head), limit)
        else:
            cards = lists.summaries(view, where & wanted, Order.COLUMN, long_lists.shown(name))
        held = view.count(where) if column and column.wip_limit else None
        lane = {"column": column, "stage": shown.stage(column), "cards": cards, "total": total, "held": held}
        lanes.append(lane | _just_added(view, where, wanted, {card.ref for card in cards}))
    return lanes


def _just_added(view: Snapshot, where: Condition, wanted: Condition, listed: set[str]) -> Values:
    """What the reader has filed from this page shows, even outside the filter or past the end of a long column."""
    refs = [ref for ref in request.args.get("added", "").split() if ref not in listed]
    if not refs:
        return {"beyond": [], "outside": []}
    added = where & lists.picked("ref", refs)
    beyond, outside = (lists.summaries(view, added & which, Order.COLUMN, 0) for which in (wanted, ~wanted))
    return {"beyond": beyond, "outside": outside}


def _first_steps(session: Session, board: str) -> Values | None:
    """Until an agent has run, what is done of the steps to get there."""
    db = session.state
    has_run = runs.any_started_on_an_item(db)
    if has_run or not any(member.is_agent for member in session.view.members.values()):
        return None
    connected = CONNECTIONS.keys(db)
    waiting = [run for run in runs.find(db, RunStatus.QUEUED) if run.ref and run.agent_id in connected]
    return {
        "connected": bool(connected),
        "repository": (repository := REPOSITORIES.get(db, board)),
        "proposed": proposed_commands.propose_checks(session, board).checks
        if repository and not repository.checks
        else (),
        "filed": session.view.count(lists.OPEN),
        "first": next(iter(waiting), None),
    }


@page("values.html", "/boards/<key>/values", reads=[guidance.list_values])
def values(session: Session, key: str) -> Values:
    return {"board": session.view.board(key), "values": guidance.list_values(session, key).items}


@page(
    "guidelines.html",
    "/boards/<key>/guidelines",
    reads=[guidance.get_guidelines, guideline_templates.get_template_update],
)
def guidelines(session: Session, key: str) -> Values:
    return {
        "board": session.view.board(key),
        "own": guidance.get_guidelines(session, key),
        "shared": guidance.get_guidelines(session, ORGANIZATION),
        "update": guideline_templates.get_template_update(session, key),
    }
