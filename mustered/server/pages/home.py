"""Home."""

from flask import request

from mustered.admin import operators
from mustered.code.merge_queue import merges
from mustered.code.pulls import pull_requests
from mustered.insights.home import overview
from mustered.rules import choice_lists
from mustered.runs import run_actions
from mustered.server import index_progress
from mustered.server.pages import long_lists
from mustered.server.pages.cards import NewsByItem, RunsByRef
from mustered.server.pages.layout import Values, page, what_needs_me
from mustered.store.index import lists
from mustered.store.session import Session
from mustered.store.state import runs
from mustered.store.state.notices import NoticeKind
from mustered.store.state.records import CONNECTIONS
from mustered.tracker.items import reads
from mustered.tracker.sync import proposals

_AT_FIRST = {
    **dict.fromkeys(("questions", "plans", "reviews", "held", "notices", "queued", "failed"), 5),
    **dict.fromkeys(("pulls", "merging", "agents", "work", "shipped"), 10),
    "running": 50,
}


@page(
    "home.html",
    "/home",
    reads=[
        overview.get_overview,
        operators.get_limits,
        run_actions.list_runs,
        pull_requests.get_pull_request,
        merges.get_merge_queue,
        proposals.get_proposal,
    ],
)
def home(session: Session) -> Values:
    if (indexed := index_progress.history(session)) is not None:
        return {"template": "preparing.html", "indexed": indexed}
    most = {name: long_lists.shown(name, length) for name, length in _AT_FIRST.items()}
    waiting = what_needs_me()
    found = overview.gather(session, waiting, most)
    told = (each.ref or "" for each in found.other_notices if each.kind in (NoticeKind.ASSIGNMENT, NoticeKind.REVIEW))
    above = lists.picked("id", waiting.item_ids) | lists.picked("ref", told)
    my_work = reads.assigned(session, "me", most["work"], questions=False, but=above)
    # Trying a proposal's merge is slow, so it waits until the reader unfolds it.
    unfolded = (each.name for each in found.proposals if f"{long_lists.PREFIX}proposal-{each.name}" in request.args)
    agents = {member.id for member in session.view.members.values() if member.is_agent}
    return {
        "home": found,
        "unfolded": {name: proposals.get_proposal(session, name) for name in unfolded},
        "questions": [(each, choice_lists.split(each.description)[0]) for each in found.questions],
        "my_work": my_work.items,
        "work_total": my_work.total,
        "has_items": bool(lists.first_created(session.view)),
        "has_agents": bool(agents),
        "is_connected": not agents.isdisjoint(CONNECTIONS.keys(session.state)),
        "has_run": runs.any_started(session.state),
        "runs": RunsByRef(session),
        "news": NewsByItem(session),
    }
