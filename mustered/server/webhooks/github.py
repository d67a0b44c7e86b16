"""GitHub's deliveries."""

from flask import Blueprint, request
from flask.typing import ResponseReturnValue

from mustered.integrations.github import news
from mustered.server import bodies
from mustered.server.access import Gate
from mustered.store import state


def blueprint(gate: Gate) -> Blueprint:
    routes = Blueprint("github_webhook", __name__)

    @routes.post(news.PATH)
    def delivered() -> ResponseReturnValue:
        event, signature = (request.headers.get(name, "") for name in ("X-GitHub-Event", "X-Hub-Signature-256"))
        with state.opened(gate.workspace) as db:
            news.receive(db, event, signature, bodies.read())
        return {"message": "Noted"}, 202

    return routes
