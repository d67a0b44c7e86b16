"""Sending to Telegram. With no `parse_mode` it reads no markup, so text needs no escaping."""

import sqlite3
from collections.abc import Sequence

from mustered.messaging.telegram import api
from mustered.store.state.outbox_messages import Button

NAME = "telegram"
LIMIT = 4096
PACE = 1.0
HOW_TO_REPLY = "Reply to this message"


def size(text: str) -> int:
    """Telegram measures text in UTF-16 units."""
    return len(text.encode("utf-16-le")) // 2


def send(db: sqlite3.Connection, address: str, text: str, thread: str | None, buttons: Sequence[Button] = ()) -> str:
    bot, token = api.connected(db)
    # A preview would have Telegram's servers open a link that an agent wrote.
    options: dict[str, object] = {"link_preview_options": {"is_disabled": True}}
    if thread:
        options["reply_parameters"] = {"message_id": int(thread), "allow_sending_without_reply": True}
    if buttons:
        rows = [[{"text": button.label, "callback_data": button.value}] for button in buttons]
        options["reply_markup"] = {"inline_keyboard": rows}
    return str(api.call(bot.url, token, "sendMessage", chat_id=int(address), text=text, **options)["message_id"])
