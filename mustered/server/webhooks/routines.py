"""The webhook that sets a routine off."""

from flask import Blueprint, Response, jsonify, request

from mustered.automation.routines import webhook_calls
from mustered.server import bodies
from mustered.server.access import Gate, bearer
from mustered.server.bodies import TooLarge
from mustered.store.session import DAEMON, Session


def blueprint(gate: Gate) -> Blueprint:
    hooks = Blueprint("routine_hooks", __name__)

    @hooks.post("/hooks/routines/<name>")
    def deliver(name: str) -> tuple[Response, int]:
        token, headers = bearer(request.headers), {key.lower(): value for key, value in request.headers}
        try:
            body = bodies.read(webhook_calls.most_bytes(headers))
        except TooLarge:
            raise webhook_calls.TooLong from None
        done = Session.run(
            gate.workspace, DAEMON, lambda s: webhook_calls.deliver(s, name.lower(), token, headers, body)
        )
        return jsonify(vars(done)), 202 if done.firing and not done.duplicate else 200

    @hooks.after_request
    def say_when(response: Response) -> Response:
        if response.status_code == 429:
            response.headers["Retry-After"] = "60"
        return response

    return hooks
