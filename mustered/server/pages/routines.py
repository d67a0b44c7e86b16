"""Routines, and the journals of runs."""

from collections.abc import Sequence

from flask import request

from mustered.automation.routines import firings, journals, routines
from mustered.chat import skills
from mustered.files.paths import Kind
from mustered.model.errors import Invalid
from mustered.model.frozen import frozen
from mustered.server.pages import long_lists
from mustered.server.pages.layout import Values, page
from mustered.store.session import Session
from mustered.tracker.items.item_search import RunRecord

_FEWEST_PLACES = 12


@frozen
class Chart:
    """A place for each run, side by side: a mark in its agent's row, and a bar for its cost."""

    runs: Sequence[RunRecord]
    agents: Sequence[str]
    step: float
    """The width of a place, in percent."""
    top_cost: float


def _chart(runs: Sequence[RunRecord]) -> Chart:
    agents = list(dict.fromkeys(run.agent for run in runs))
    return Chart(runs, agents, 100 / max(len(runs), _FEWEST_PLACES), max((run.cost or 0 for run in runs), default=0))


def _choices(session: Session) -> Values:
    return {
        "agents": {member.handle: member.name for member in session.view.members.values() if member.is_agent},
        "playbooks": {"": "None"} | {file.key: file.key for file in session.view.files(Kind.SKILL)},
    }


@page("routines.html", "/routines", reads=[routines.list_routines, skills.list_playbooks])
def routine_list(session: Session) -> Values:
    return {"routines": routines.list_routines(session).items, **_choices(session)}


@page(
    "routine.html",
    "/routines/<name>",
    reads=[firings.get_routine_results, routines.get_routine, firings.list_firings, skills.list_playbooks],
)
def routine(session: Session, name: str) -> Values:
    results = firings.get_routine_results(session, name)
    return {
        "routine": routines.get_routine(session, name),
        "firings": firings.list_firings(session, name, long_lists.shown("firings", 20)),
        "chart": _chart(results.runs),
        "drift": results.drift,
        **_choices(session),
    }


@page("journals.html", "/journals", reads=[journals.list_journals])
def journal_list(session: Session) -> Values:
    query, name, run = (request.args.get(key, "").strip() or None for key in ("q", "routine", "run"))
    limit = long_lists.shown("journals", 20)
    try:
        awaited = [] if query or run else journals.awaited(session, name)  # First, or a run could end in between.
        found = journals.list_journals(session, query, name, run=run, limit=limit, unfinished=True)
        return {"found": found, "awaited": awaited}
    except Invalid as error:
        return {"found": None, "mistake": error}
