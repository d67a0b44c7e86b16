"""Slack's part of the outbox."""

import html
import sqlite3
from collections.abc import Sequence
from typing import Any

from mustered.messaging.long_texts import split
from mustered.messaging.protocol import Undeliverable
from mustered.messaging.slack import installation
from mustered.messaging.slack.installation import Secret
from mustered.store.state.outbox_messages import Button

NAME = "slack"
LIMIT = 3900
"""Slack cuts a longer text into several messages by itself, from 4,000 characters on."""
PACE = 1.0
HOW_TO_REPLY = "Reply in this message's thread"
_SECTION_LIMIT, _LABEL_LIMIT = 3000, 75


def escaped(text: str) -> str:
    """Every mention, broadcast and labelled link in Slack's markup starts with `<`."""
    return html.escape(text, quote=False)


def size(text: str) -> int:
    return len(escaped(text))


def send(db: sqlite3.Connection, address: str, text: str, thread: str | None, buttons: Sequence[Button] = ()) -> str:
    """Nothing is unfurled: Slack would fetch a link that an agent wrote, with whatever it put in it."""
    from mustered.messaging.slack import api

    app = installation.find(db)
    if app is None:
        raise Undeliverable("Slack is not connected")
    with api.explained():
        posted = api.client(app.url, installation.secret(db, Secret.BOT_TOKEN)).chat_postMessage(
            channel=address,
            text=escaped(text),
            blocks=_blocks(text, buttons) if buttons else None,
            thread_ts=thread,
            mrkdwn=False,
            link_names=False,
            unfurl_links=False,
            unfurl_media=False,
        )
    return str(posted["ts"])


def _blocks(text: str, buttons: Sequence[Button]) -> list[dict[str, Any]]:
    """With blocks, Slack shows a message's own text only in notifications."""

    def plain(words: str) -> dict[str, Any]:
        return {"type": "plain_text", "text": escaped(words), "emoji": False}

    elements = [
        {"type": "button", "action_id": f"press-{n}", "text": plain(_fitted(button.label)), "value": button.value}
        | ({"style": "primary"} if button.is_primary else {})
        for n, button in enumerate(buttons)
    ]
    sections = [{"type": "section", "text": plain(part)} for part in split(text, _SECTION_LIMIT, size)]
    return [*sections, {"type": "actions", "elements": elements}]


def _fitted(label: str) -> str:
    return split(label, _LABEL_LIMIT, size)[0]
