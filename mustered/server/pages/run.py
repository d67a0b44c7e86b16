"""A run's page, and the routes from which it loads its steps as they come into view or unfold."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from flask import Blueprint, Response, get_template_attribute, request

from mustered.code.task_clones import clone_changes
from mustered.model.errors import NotFound
from mustered.model.runs import Run
from mustered.model.steps import duration
from mustered.registry.action import Call, action_of
from mustered.runs import queue, run_actions
from mustered.runs.steps import rows, step_actions
from mustered.server import markup
from mustered.server.access import Gate
from mustered.server.pages import long_lists, urls
from mustered.server.pages.layout import Values, page
from mustered.store.session import Caller, Session
from mustered.store.state import calls, repositories, runs
from mustered.store.state.credentials import Kind

BLOCK_LINES = 100
"""The page holds the transcript in blocks of this many lines, and only those near the reader's place."""
_NUMBER = "int(min=1, max=2147483647)"


@page("run.html", "/runs/<run_id>", reads=[run_actions.get_run, step_actions.list_steps, run_actions.list_approvals])
def run(session: Session, run_id: str) -> Values:
    """It opens at the end of a run that is under way, and otherwise at the start. A refresh asks for no steps."""
    db, found = session.state, run_actions.readable(session, run_id)
    if found.started:  # An item's reference would come to mean its next run.
        urls.settle_on(f"/runs/{found.id}")
    last, is_first = runs.last_line(db, found.id), f"{long_lists.PREFIX}steps" not in request.args
    starts = range(0, last if is_first else 0, BLOCK_LINES)
    shown = starts[:1] if found.ended else starts[-2:]
    item = queue.item_of(session, found)
    pulls = [pull for pull in repositories.pulls_of(db, item.id) if not pull.is_release] if item else []
    return {
        "run": run_actions.detail(session, found),
        "item": item,
        "pull": max(pulls, key=lambda pull: pull.number, default=None),
        "seconds": found.seconds,
        "last_line": last,
        "block_lines": BLOCK_LINES,
        "blocks": [
            (after, end := min(after + BLOCK_LINES, last), rows.between(session, found, after, end)) for after in shown
        ],
        "has_own_reply": bool(found.reply) and found.reply != runs.last_words(db, found.id),
        "approvals": [call for call in run_actions.list_approvals(session).items if call.run == found.id],
    }


def blueprint(gate: Gate) -> Blueprint:
    routes = Blueprint("steps", __name__)
    routes.add_app_template_filter(duration)

    @contextmanager
    def reading(run_id: str, caller: Caller | None = None) -> Iterator[tuple[Session, Run]]:
        caller = caller or gate.authenticate(Kind.BROWSER, gate.browser_secret(request.headers))
        with Session.open(gate.workspace, caller) as session:
            Call(action_of(step_actions.get_step), session.workspace, session.caller, {}).authorize(session)
            yield session, run_actions.readable(session, run_id)

    def macro(name: str) -> Callable[..., str]:
        found: Callable[..., str] = get_template_attribute("steps.html", name)
        return found

    @routes.get(f"/runs/<run_id>/rows/<{_NUMBER}:first>")
    def block(run_id: str, first: int) -> str:
        """From that line to the end of its block."""
        with reading(run_id) as (session, found):
            through = min(-(-first // BLOCK_LINES) * BLOCK_LINES, runs.last_line(session.state, found.id))
            steps = rows.between(session, found, first - 1, through)
            return macro("rows")(steps, through, markup.Context.of(session, request.script_root))

    @routes.get(f"/runs/<run_id>/steps/<{_NUMBER}:number>")
    def unfolded(run_id: str, number: int) -> str:
        with reading(run_id) as (session, found):
            step, text = (
                step_actions.get_step(session, found.id, number),
                markup.Context.of(session, request.script_root),
            )
            return macro("unfolded")(step, found.id, text, session.local_now.tzinfo)

    @routes.get("/runs/<run_id>/changes")
    def changes(run_id: str) -> str:
        with reading(run_id) as (session, found):
            urls.settle_on(f"/runs/{found.id}")
            return macro("changes")(**vars(clone_changes.get_run_changes(session, found.id)))

    @routes.get(f"/api/runs/<run_id>/steps/<{_NUMBER}:number>/pictures/<{_NUMBER}:place>")
    def picture(run_id: str, number: int, place: int) -> Response:
        with reading(run_id, gate.caller(request.method, request.headers)) as (session, found):
            if not (kept := calls.picture(session.state, found.id, number, place)):
                raise NotFound(f"step {number} of the run {found.id} has no picture {place}")
        headers = {
            "Content-Security-Policy": "sandbox; default-src 'none'",
            "Cross-Origin-Resource-Policy": "same-origin",
            "Cache-Control": "no-store",
        }
        return Response(kept[1], content_type=kept[0], headers=headers)

    return routes
