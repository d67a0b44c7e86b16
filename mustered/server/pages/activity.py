"""What is going on: the timeline, problems and proposals."""

from collections.abc import Sequence

from flask import request

from mustered.actions import proposals, reading, timeline
from mustered.actions.timeline import Event
from mustered.agents import activity
from mustered.automation import firings
from mustered.model.errors import Forbidden
from mustered.model.runs import RunStatus
from mustered.server import preparing
from mustered.server.pages import lists
from mustered.server.pages.frame import Values, page
from mustered.server.pages.sentences import Line, line
from mustered.store.session import Session


def folded(events: Sequence[Event]) -> list[list[Line]]:
    """Everything that one run did is one group, at the place of its latest event. So is one person's commit."""
    groups: dict[str, list[Line]] = {}
    for event in events:
        groups.setdefault(event.run or f"{event.commit} {event.actor}", []).append(line(event))
    return list(groups.values())


@page("timeline.html", "/timeline")
def history(session: Session) -> Values:
    if (indexed := preparing.history(session)) is not None:
        return {"template": "preparing.html", "indexed": indexed}
    ref, board, by, cursor = (request.args.get(name) or None for name in ("ref", "board", "by", "cursor"))
    events = timeline.project_timeline(session, ref, board, by, 100, cursor)
    running = [run for run in activity.list_runs(session, ref=ref, limit=0).items if run.status is RunStatus.RUNNING]
    live = [
        run
        for run in running
        if by in (None, "agents", run.agent) and (run.ref or "").startswith(f"{board}-" if board else "")
    ]
    groups = [group for group in folded(events.items) if group[0].run not in [run.id for run in live]]
    outputs = firings.outputs(session, (group[0].run for group in groups))
    return {"groups": groups, "outputs": outputs, "next": events.next, "live": [] if cursor else live}


@page("problems.html", "/problems")
def problems(session: Session) -> Values:
    return {"all_problems": reading.list_problems(session, lists.shown("problems", 100))}


@page("proposals.html", "/proposals")
def open_proposals(session: Session) -> Values:
    return {"proposals": proposals.list_proposals(session).items}


@page("proposal.html", "/proposals/<path:name>")
def proposal(session: Session, name: str) -> Values:
    found = proposals.get_proposal(session, name)
    try:
        proposals.require_may_decide(session, found.commit)
    except Forbidden as refusal:
        return {"proposal": found, "objection": refusal.message}
    return {"proposal": found}
