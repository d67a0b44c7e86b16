"""What is going on: the timeline, problems and proposals."""

from flask import request

from mustered.automation.routines import firings
from mustered.code.forges import known_forges
from mustered.model.runs import RunStatus
from mustered.runs import run_actions
from mustered.server import index_progress
from mustered.server.pages import history, long_lists
from mustered.server.pages.layout import Values, page
from mustered.store.session import Session
from mustered.store.state import sync_record
from mustered.tracker.items import reads
from mustered.tracker.items.timeline import project_timeline
from mustered.tracker.sync import proposals


@page("timeline.html", "/timeline", reads=[run_actions.list_runs, project_timeline])
def timeline(session: Session) -> Values:
    if (indexed := index_progress.history(session)) is not None:
        return {"template": "preparing.html", "indexed": indexed}
    ref, board, by = (request.args.get(name) or None for name in ("ref", "board", "by"))
    shown = history.shown(session, ref, board, by)
    running = [run for run in run_actions.list_runs(session, ref=ref, limit=0).items if run.status is RunStatus.RUNNING]
    live = [
        run
        for run in running
        if by in (None, "agents", run.agent) and (run.ref or "").startswith(f"{board}-" if board else "")
    ]
    outputs = firings.outputs(session, (group.run for group in shown.groups))
    return {"history": shown, "outputs": outputs, "live": live}


@page("problems.html", "/problems", reads=[reads.list_problems])
def problems(session: Session) -> Values:
    return {"all_problems": reads.list_problems(session, long_lists.shown("problems", 100))}


@page("proposals.html", "/proposals", reads=[proposals.list_proposals])
def open_proposals(session: Session) -> Values:
    found = proposals.list_proposals(session).items
    mine = proposals.to_decide(session, found)
    return {"mine": mine, "others": [each for each in found if each not in mine]}


@page("proposal.html", "/proposals/<path:name>", reads=[proposals.get_proposal])
def proposal(session: Session, name: str) -> Values:
    found = proposals.get_proposal(session, name)
    return {
        "proposal": found,
        "forge": known_forges.service_at(session.state, sync_record.load(session.state).approved_url or ""),
        "objection": proposals.objection_to(session, found),
        "is_dropped": proposals.brings_back_dropped(session, found),
    }
