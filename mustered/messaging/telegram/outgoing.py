"""Sending to Telegram. With no `parse_mode` it reads no markup, so text needs no escaping."""

import sqlite3

from mustered.messaging.telegram import api

NAME = "telegram"
LIMIT = 4096
PACE = 1.0
HOW_TO_ANSWER = "Reply to this message to answer."


def size(text: str) -> int:
    """Telegram measures text in UTF-16 units."""
    return len(text.encode("utf-16-le")) // 2


def send(db: sqlite3.Connection, address: str, text: str, thread: str | None) -> str:
    bot, token = api.connected(db)
    # A preview would have Telegram's servers open a link that an agent wrote.
    options: dict[str, object] = {"link_preview_options": {"is_disabled": True}}
    if thread:
        options["reply_parameters"] = {"message_id": int(thread), "allow_sending_without_reply": True}
    return str(api.call(bot.url, token, "sendMessage", chat_id=int(address), text=text, **options)["message_id"])
