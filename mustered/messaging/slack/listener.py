"""Socket Mode: holding the connection over which Slack sends events to a server that has no public address."""

import threading
from pathlib import Path

from mustered.messaging.protocol import TryAgain
from mustered.messaging.slack import installation
from mustered.messaging.slack.installation import Installation, Listening, Secret
from mustered.model.errors import MusteredError
from mustered.store.session import DAEMON, Session
from mustered.store.workspace import Workspace
from mustered.tracker.sync import leadership

_IDLE_SECONDS = 3600
_LOOK_SECONDS = 1
_stopping: dict[Path, threading.Event] = {}


def chore(workspace: Workspace) -> float:
    """Lasts as long as the connection does."""
    stopping = _stopping[workspace.git_dir] = threading.Event()
    app = Session.run(workspace, DAEMON, _wanted)
    if app is None:
        return _IDLE_SECONDS
    try:
        _listen(workspace, app, stopping)
    except MusteredError as error:
        _note(workspace, Listening(error.message))
        raise
    _note(workspace, None)
    return _LOOK_SECONDS


def stop(workspace: Workspace) -> None:
    if stopping := _stopping.get(workspace.git_dir):
        stopping.set()


def _wanted(session: Session) -> Installation | None:
    """Slack spreads events over all open connections, so a server that lost the lead has to let go."""
    is_ours = installation.has(session.state, Secret.APP_TOKEN) and not leadership.other_leader(session)
    return installation.find(session.state) if is_ours else None


def _listen(workspace: Workspace, app: Installation, stopping: threading.Event) -> None:
    from slack_bolt.adapter.socket_mode.builtin import SocketModeHandler

    from mustered.messaging.slack import api, bolt_app

    token = Session.run(workspace, DAEMON, lambda session: installation.secret(session.state, Secret.APP_TOKEN))
    if not token:
        return
    with api.explained():
        address = api.client(app.url).apps_connections_open(app_token=token)["url"]
    handler = SocketModeHandler(bolt_app.app_for(workspace, app), token, auto_reconnect_enabled=False)
    try:
        handler.client.wss_uri = address
        handler.client.connect()
        if not handler.client.is_connected():
            raise TryAgain("Slack's socket cannot be reached")
        _note(workspace, Listening())
        while not stopping.wait(_LOOK_SECONDS) and handler.client.is_connected():
            if Session.run(workspace, DAEMON, _wanted) != app:
                break
    finally:
        handler.client.close()


def _note(workspace: Workspace, now: Listening | None) -> None:
    Session.run(workspace, DAEMON, lambda session: installation.note_listening(session.state, now))
