"""Connecting Slack, and saying how it stands."""

import json
from collections.abc import Iterator, Sequence
from typing import Annotated

from mustered.automation.routines import routine_state
from mustered.messaging import accounts
from mustered.messaging.slack import installation, outgoing, results_channel
from mustered.messaging.slack.installation import Installation, Secret
from mustered.messaging.slack.manifest import manifest
from mustered.messaging.slack.outgoing import NAME
from mustered.model.errors import Invalid, MusteredError, Refused
from mustered.model.findings import Finding, Level
from mustered.model.frozen import frozen
from mustered.model.times import instant
from mustered.registry.action import Doc, action
from mustered.rules.permissions import Permission
from mustered.store.disk.sqlite import atomic, get_meta, set_meta
from mustered.store.index import routines
from mustered.store.session import Session
from mustered.store.state import outbox_messages
from mustered.store.state.outbox_messages import Status
from mustered.tracker import inputs
from mustered.tracker.shapes import Done
from mustered.tracker.sync import leadership
from mustered.tracker.team.keys import SERVER_URL

_PREFIXES = {Secret.BOT_TOKEN: "xoxb-", Secret.APP_TOKEN: "xapp-"}
_TESTED = "slack tested"


@frozen
class SlackShape:
    connected: bool
    team: str | None
    bot: str | None
    socket_mode: bool
    listening: bool
    """Whether the socket is open now."""
    request_url: str | None
    """Where signed events are taken."""
    channel: str | None
    """Where scheduled results go."""
    routines: Sequence[str]
    """Those whose results go there too."""
    linked: Sequence[str]
    troubles: Sequence[str]


@frozen
class Manifest:
    manifest: str


@action(Permission.PERSON, "GET /slack", command="slack status")
def get_slack(session: Session) -> SlackShape:
    """Say whether Slack is connected, who has linked their account, and what is going wrong."""
    db = session.state
    app, socket = installation.find(db), installation.listening(db)
    linked = (accounts.person(session, link.member_id) for link in accounts.every(db, NAME))
    return SlackShape(
        connected=app is not None,
        team=app.team if app else None,
        bot=app.bot_name if app else None,
        socket_mode=installation.has(db, Secret.APP_TOKEN),
        listening=bool(socket and not socket.trouble and leadership.is_dispatching(session.workspace)),
        request_url=_request_url(session) if installation.has(db, Secret.SIGNING_SECRET) else None,
        channel=results_channel.current_channel(session),
        routines=list(routine_state.POSTED.all(db)),
        linked=sorted(member.handle for member in linked if member),
        troubles=[*_troubles(session), *_undelivered(session)],
    )


@action(Permission.PERSON, "GET /slack/manifest", command="slack manifest")
def get_slack_manifest(
    session: Session, http: Annotated[bool, Doc("Slack calls this server, in place of Socket Mode.")] = False
) -> Manifest:
    """Get the app's manifest, to paste at api.slack.com/apps."""
    url = _request_url(session) if http else None
    if url and not url.startswith("https://"):
        hint = "use Socket Mode, or: mustered serve --public-url https://…"
        raise Refused("Slack can only call a server that has a public HTTPS address", hint=hint)
    return Manifest(json.dumps(manifest(url), indent=2))


@action(Permission.OPERATOR, "PUT /slack")
def connect_slack(
    session: Session,
    bot_token: str,
    app_token: Annotated[str, Doc("For Socket Mode.")] = "",
    signing_secret: Annotated[str, Doc("For events by HTTP.")] = "",
    url: Annotated[str, Doc("Slack's API, where it is not slack.com.")] = installation.API,
) -> SlackShape:
    """Check a Slack app's tokens, and store them encrypted. Another Slack workspace ends everyone's links."""
    from mustered.messaging.slack import api

    leadership.require_lead(session)
    given = {Secret.BOT_TOKEN: bot_token, Secret.APP_TOKEN: app_token, Secret.SIGNING_SECRET: signing_secret}
    secrets = {which: inputs.secret(value) for which, value in given.items() if value.strip()}
    if Secret.BOT_TOKEN not in secrets or len(secrets) < 2:
        raise Invalid("Slack needs the bot token, and either an app token or the signing secret")
    for which, prefix in _PREFIXES.items():
        if not secrets.get(which, prefix).startswith(prefix):
            raise Invalid(f"the {which.replace('_', ' ')} does not start with {prefix}", hint="copy it again")
    url = inputs.url(url, gets_secret=True).rstrip("/") + "/"
    with api.explained("the bot token"):
        who = api.client(url, secrets[Secret.BOT_TOKEN]).auth_test()
    if Secret.APP_TOKEN in secrets:
        with api.explained("the app token"):
            api.client(url).apps_connections_open(app_token=secrets[Secret.APP_TOKEN])
    app = Installation(url, who["team"], who["team_id"], who["user_id"], who["user"], instant(session.now))
    with atomic(session.state):
        if (old := installation.find(session.state)) and old.team_id != app.team_id:
            disconnect_slack(session)
        installation.save(session.state, app, secrets)
    return get_slack(session)


@action(Permission.OPERATOR, "DELETE /slack", command="slack disconnect")
def disconnect_slack(session: Session) -> Done:
    """Forget Slack's tokens, the results channel, everyone's links and what was yet to be sent."""
    db = session.state
    with atomic(db):
        installation.remove(db)
        installation.choose_channel(db, "")
        accounts.remove_service(db, NAME)
    return Done("Disconnected Slack")


@action(Permission.OPERATOR, "PATCH /slack", command="slack channel [ID]")
def set_slack_channel(
    session: Session,
    channel: Annotated[str | None, Doc("A channel's id. Empty leaves it to SLACK_CHANNEL.")] = None,
    add_routines: Annotated[Sequence[str], Doc("Routines whose results go there too.", metavar="NAME")] = (),
    remove_routines: Annotated[Sequence[str], Doc("Routines whose results no longer go there.", metavar="NAME")] = (),
) -> SlackShape:
    """Choose where the results of scheduled skills are posted."""
    db = session.state
    with atomic(db):
        routine_state.forget_removed(session)
        if channel is not None:
            installation.choose_channel(db, results_channel.checked_channel(channel) if channel.strip() else "")
        for name in inputs.words(remove_routines, "routine"):
            routine_state.POSTED.delete(db, name.lower())
        for name in inputs.words(add_routines, "routine"):
            results_channel.follow_routine(db, routines.named(session.view, name).name)
    return get_slack(session)


@action(Permission.OPERATOR, "POST /slack/test", command="slack test")
def try_slack_channel(session: Session) -> Done:
    """Post a line to the results channel now."""
    channel = results_channel.current_channel(session)
    if channel is None:
        raise Refused("no channel is set for results", hint="mustered slack channel ID")
    text = f"Results from {session.view.settings.name} will be posted here."
    outgoing.send(session.state, results_channel.checked_channel(channel), text, None)
    set_meta(session.state, _TESTED, instant(session.now))
    return Done(f"Posted to {channel}")


def findings(session: Session) -> Iterator[Finding]:
    troubles = [Finding(Level.FAULT, "slack", trouble, "mustered slack status") for trouble in _troubles(session)]
    app = installation.find(session.state)
    yield from troubles or ([Finding(Level.OK, "slack", f"connected to {app.team}")] if app else [])


def _request_url(session: Session) -> str:
    return f"{get_meta(session.state, SERVER_URL) or ''}/hooks/slack"


def _troubles(session: Session) -> Iterator[str]:
    db, channel = session.state, results_channel.current_channel(session)
    app, socket = installation.find(db), installation.listening(db)
    if socket and socket.trouble:
        yield f"Socket Mode is down: {socket.trouble}"
    if channel and not app:
        yield f"results are to go to {channel}, and Slack is not connected"
    try:
        installation.secret(db, Secret.BOT_TOKEN)
        if channel:
            results_channel.checked_channel(channel)
    except MusteredError as error:
        yield f"{error.message} ({error.hint})"


def _undelivered(session: Session) -> Iterator[str]:
    db, channel = session.state, results_channel.current_channel(session)
    if channel and (app := installation.find(db)):
        since = max(app.connected, get_meta(db, _TESTED) or "")
        message = outbox_messages.latest_tried(db, NAME, channel, since)
        if message and message.status != Status.SENT:
            yield f"the last post to {channel} did not arrive: {message.cause}"
