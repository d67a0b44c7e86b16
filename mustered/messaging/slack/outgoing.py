"""Slack's part of the outbox."""

import html
import sqlite3

from mustered.messaging.protocol import Undeliverable
from mustered.messaging.slack import installation
from mustered.messaging.slack.installation import Secret

NAME = "slack"
LIMIT = 3900
"""Slack cuts a longer text into several messages by itself, from 4,000 characters on."""
PACE = 1.0
HOW_TO_ANSWER = "Reply in this message's thread to answer."


def escaped(text: str) -> str:
    """Every mention, broadcast and labelled link in Slack's markup starts with `<`."""
    return html.escape(text, quote=False)


def size(text: str) -> int:
    return len(escaped(text))


def send(db: sqlite3.Connection, address: str, text: str, thread: str | None) -> str:
    """Nothing is unfurled: Slack would fetch a link that an agent wrote, with whatever it put in it."""
    from mustered.messaging.slack import api

    app = installation.find(db)
    if app is None:
        raise Undeliverable("Slack is not connected")
    with api.explained():
        posted = api.client(app.url, installation.secret(db, Secret.BOT_TOKEN)).chat_postMessage(
            channel=address,
            text=escaped(text),
            thread_ts=thread,
            mrkdwn=False,
            link_names=False,
            unfurl_links=False,
            unfurl_media=False,
        )
    return str(posted["ts"])
