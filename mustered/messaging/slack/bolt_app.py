"""The Bolt app, which Socket Mode and signed HTTP requests both feed."""

import logging
import re
from typing import Any

from slack_bolt import Ack, App, BoltResponse
from slack_bolt.authorization import AuthorizeResult

from mustered.messaging.slack import api, incoming, outgoing
from mustered.messaging.slack.installation import Installation
from mustered.model.errors import MusteredError
from mustered.store.session import DAEMON, Session
from mustered.store.workspace import Workspace
from mustered.tracker.sync import leadership

log = logging.getLogger("mustered")


def app_for(workspace: Workspace, installed: Installation) -> App:
    """It holds no token, and is given all that Bolt would otherwise look for in the environment.

    A message is stored before Slack is told that it arrived, so a crash in between makes Slack send it again.
    """
    who = AuthorizeResult(enterprise_id=None, team_id=None, bot_user_id=installed.bot_user)
    app = App(
        name="mustered-slack",  # Bolt gives the logger of this name the level of the one below.
        logger=api.QUIET,
        client=api.client(installed.url),
        authorize=lambda: who,
        signing_secret="",
        request_verification_enabled=False,
        ssl_check_enabled=False,
        process_before_response=True,
    )

    @app.event(re.compile(".*"))
    def on_event(event: dict[str, Any]) -> None:
        if event["type"] in ("message", "app_mention"):
            with Session.open(workspace, DAEMON) as session:
                leadership.require_lead(session)
                incoming.message(session, installed, event)

    @app.command(re.compile(".*"))
    def on_command(ack: Ack, command: dict[str, Any]) -> None:
        answer = Session.run(workspace, DAEMON, lambda session: incoming.command(session, installed, command))
        ack({"response_type": "ephemeral", "text": outgoing.escaped(answer), "mrkdwn": False})

    @app.action(re.compile(r"press-\d+"))
    def on_press(ack: Ack, body: dict[str, Any]) -> None:
        with Session.open(workspace, DAEMON) as session:
            leadership.require_lead(session)
            incoming.press(session, body)
        ack()

    @app.error
    def on_error(error: Exception) -> BoltResponse:
        log.warning("a message from Slack was not taken: %s", error, exc_info=not isinstance(error, MusteredError))
        return BoltResponse(status=500)

    return app
