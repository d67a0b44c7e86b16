"""The web pages. They only read; their scripts write through REST."""

import asyncio
from collections.abc import Callable
from contextlib import closing
from typing import Any

from flask import Blueprint, redirect, render_template, request
from flask.typing import ResponseReturnValue

from mustered.actions import boards, reading, shapes, sync_status, timeline
from mustered.agents import activity, connector_client, connectors, explaining
from mustered.daemon.watcher import Watcher
from mustered.model.boards import Stage
from mustered.server.access import Gate, csrf_token
from mustered.store import credentials, listing, state
from mustered.store.credentials import LIFETIMES, Kind
from mustered.store.listing import Condition, Order
from mustered.store.session import Session

_CARDS = 100
_FILTERS = {"": "Everyone", "me": "Me", "agents": "Agents", "people": "People", "unassigned": "Unassigned"}


def blueprint(gate: Gate, watcher: Watcher) -> Blueprint:
    site = Blueprint("pages", __name__)

    def page(template: str, gather: Callable[[Session], dict[str, Any]]) -> str:
        secret = gate.browser_secret(request.headers)

        def render(session: Session) -> str:
            view = session.view
            return render_template(
                template,
                me=session.actor,
                csrf=csrf_token(secret),
                organization=view.settings.name,
                boards=view.boards,
                members=view.members,
                problems=view.problems(limit=20),
                trouble=watcher.trouble,
                sync=sync_status.get_sync(session),
                **gather(session),
            )

        return Session.run(gate.workspace, gate.authenticate(Kind.BROWSER, secret), render)

    @site.get("/")
    def home() -> str:
        return page("board.html", lambda session: _board(session, next(iter(session.view.boards), None)))

    @site.get("/boards/<key>")
    def board(key: str) -> str:
        return page("board.html", lambda session: _board(session, key))

    @site.get("/items/<ref>")
    def item(ref: str) -> str:
        return page("item.html", lambda session: _item(session, ref))

    @site.get("/signin/<secret>")
    def sign_in(secret: str) -> ResponseReturnValue:
        def start(session: Session) -> str:
            return credentials.issue(session.state, Kind.BROWSER, session.actor, session.now)[0]

        cookie = Session.run(gate.workspace, gate.authenticate(Kind.LINK, secret), start)
        response = redirect("/", 303)
        response.set_cookie(
            gate.cookie,
            cookie,
            LIFETIMES[Kind.BROWSER],
            httponly=True,
            samesite="Lax",
            secure=gate.url.startswith("https:"),
        )
        return response

    @site.get("/oauth/<_issuer>/callback")
    def authorized(_issuer: str) -> ResponseReturnValue:
        def finish(session: Session) -> None:
            session.require_operator("authorize connectors")
            back_at = f"{gate.url}{request.path}?{request.query_string.decode(errors='replace')}"
            name = asyncio.run(
                connector_client.finish_authorization(gate.workspace, gate.url, back_at, session.actor.id)
            )
            connectors.refresh_connector(session, name)

        Session.run(gate.workspace, gate.authenticate(Kind.BROWSER, gate.browser_secret(request.headers)), finish)
        return redirect("/", 303)

    @site.post("/api/signout")
    def sign_out() -> ResponseReturnValue:
        gate.caller(request.method, request.headers)
        with closing(state.connect(gate.workspace)) as db:
            credentials.sign_out(db, gate.browser_secret(request.headers))
        return {"message": "Signed out"}

    return site


def _board(session: Session, key: str | None) -> dict[str, Any]:
    view, board = session.view, session.view.board(key)
    whose, limit = request.args.get("assignee", ""), max(request.args.get("cards", _CARDS, type=int), 1)
    shapes.offset_of(None, limit)
    wanted = listing.assigned_to(view, whose, session.actor) if whose else Condition()
    lanes = [(column, listing.within(board, column)) for column in board.columns]
    homeless = listing.equal("board", board.key) & listing.equal("stage", Stage.UNKNOWN)
    columns = []
    for column, where in [(None, homeless), *lanes]:
        order = Order.NEWEST if column == board.done else Order.COLUMN
        cards = [shapes.summary(view, item) for item in listing.page(view, where & wanted, order, limit)]
        if column or cards:
            total = listing.count(view, where & wanted)
            columns.append({"column": column, "stage": board.stage(column), "cards": cards, "total": total})
    runs = {run.ref: run for run in activity.list_runs(session, limit=0).items}
    return {
        "board": board,
        "columns": columns,
        "runs": runs,
        "filters": _FILTERS,
        "whose": whose,
        "more": limit + _CARDS,
    }


def _item(session: Session, ref: str) -> dict[str, Any]:
    item = reading.get_item(session, ref, comments=0)
    return {
        "item": item,
        "board": boards.get_board(session, item.board),
        "why": explaining.why(session, ref).reasons,
        "runs": {run.ref: run for run in activity.list_runs(session, limit=0).items},
        "history": timeline.project_timeline(session, ref),
    }
