"""Commands for Slack."""

import click

from mustered.cli import output, text_input
from mustered.cli.invocation import Invocation, group
from mustered.messaging.slack import setup
from mustered.registry.action import Json

_http = click.option("--http", is_flag=True, help="Slack calls this server's public URL, in place of Socket Mode.")


@group()
def slack() -> None:
    """Connect Slack, for chat, results and alerts."""


@slack.command()
@_http
@click.option("--url", metavar="URL", help="Slack's API, where it is not slack.com.")
def connect(cli: Invocation, http: bool, url: str | None) -> None:
    """Store the app's tokens. They are asked for, or read from standard input, one a line."""
    bot_token = text_input.secret("Bot token (xoxb-…)")
    name, label = ("signing_secret", "Signing secret") if http else ("app_token", "App token (xapp-…)")
    cli.show(cli.call(setup.connect_slack, bot_token=bot_token, url=url, **{name: text_input.secret(label)}), _status)
    output.note("Each person now links their account: mustered alerts link slack")


@slack.view(setup.SlackShape)
def _status(found: Json) -> None:
    socket = f"Socket Mode, {'listening' if found['listening'] else 'not listening'}" if found["socket_mode"] else None
    rows = {
        "app": f"@{found['bot']} in {found['team']}" if found["connected"] else "not connected",
        "events": ", ".join(filter(None, (socket, found["request_url"]))),
        "results": found["channel"],
        "routines": found["routines"],
        "linked": found["linked"],
    }
    output.table(("SLACK", "STATUS"), (row for row in rows.items() if row[1]), stretch="STATUS")
    for trouble in found["troubles"]:
        output.text(f"problem: {trouble}", err=True, fg="yellow")
