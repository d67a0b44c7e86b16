"""Slack's events and slash commands, by signed HTTP requests."""

from flask import Blueprint, Response, request

from mustered.messaging.slack import installation
from mustered.messaging.slack.installation import Secret
from mustered.model.errors import NotFound, Unauthenticated
from mustered.server import bodies
from mustered.server.access import Gate
from mustered.store.session import DAEMON, Session


def blueprint(gate: Gate) -> Blueprint:
    routes = Blueprint("slack", __name__)

    @routes.post("/hooks/slack")
    def from_slack() -> Response:
        with Session.open(gate.workspace, DAEMON) as session:
            app, secret = installation.find(session.state), installation.secret(session.state, Secret.SIGNING_SECRET)
        if not (app and secret):
            raise NotFound("this server takes no requests from Slack", hint="connect Slack with its signing secret")

        from slack_bolt.adapter.flask.handler import to_bolt_request, to_flask_response
        from slack_sdk.signature import SignatureVerifier

        from mustered.messaging.slack import bolt_app

        # Bolt would parse the body before it checked who sent it.
        sent, signature = (request.headers.get(f"x-slack-{name}", "") for name in ("request-timestamp", "signature"))
        body = bodies.read()
        if not (signature.isascii() and SignatureVerifier(secret).is_valid(body, sent, signature)):
            raise Unauthenticated("the signature is wrong, or more than five minutes old")
        return to_flask_response(bolt_app.app_for(gate.workspace, app).dispatch(to_bolt_request(request)))

    return routes
