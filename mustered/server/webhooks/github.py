"""GitHub's deliveries."""

from flask import Blueprint, request
from flask.typing import ResponseReturnValue

from mustered.code.forges.github import webhook_deliveries
from mustered.server import bodies
from mustered.server.access import Gate
from mustered.store.state import state


def blueprint(gate: Gate) -> Blueprint:
    routes = Blueprint("github_webhook", __name__)

    @routes.post(webhook_deliveries.PATH)
    def delivered() -> ResponseReturnValue:
        event, signature = (request.headers.get(name, "") for name in ("X-GitHub-Event", "X-Hub-Signature-256"))
        with state.opened(gate.workspace) as db:
            webhook_deliveries.receive(db, event, signature, bodies.read())
        return {"message": "Noted"}, 202

    return routes
