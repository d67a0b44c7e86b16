"""Commands for the workspace's Telegram bot."""

import click

from mustered.cli import output, text_input
from mustered.cli.invocation import Invocation, group
from mustered.messaging.telegram import setup
from mustered.registry.action import Json


@group()
def telegram() -> None:
    """Connect the Telegram bot that sends alerts."""


@telegram.command("connect")
@click.option("--url", help="A Bot API server of your own.")
def connect(cli: Invocation, url: str | None) -> None:
    """Connect a bot. Its token, from @BotFather, is asked for, or read from standard input."""

    def render(done: Json) -> None:
        output.note(f"{done['message']}. Each person now runs: mustered alerts link telegram")

    cli.show(cli.call(setup.connect_telegram, token=text_input.secret("Bot token"), url=url), render)


@telegram.view(setup.TelegramShape)
def _status(found: Json) -> None:
    output.text(f"@{found['bot']}: {found['trouble'] or 'connected'}" if found["bot"] else "No bot is connected.")
