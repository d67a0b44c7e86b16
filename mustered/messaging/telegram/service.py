"""Telegram as a chat service."""

import sqlite3
from collections.abc import Iterable

from mustered.messaging import accounts
from mustered.messaging.protocol import ChatService
from mustered.messaging.telegram import api, outgoing
from mustered.model.findings import Finding
from mustered.registry.feature import Chore
from mustered.store.session import Session
from mustered.store.workspace import Workspace


class Telegram(ChatService):
    sending = outgoing
    to_connect = "a bot, below", None

    def is_connected(self, db: sqlite3.Connection) -> bool:
        return api.BOTS.get(db, api.KEY) is not None

    def how_to_link(self, db: sqlite3.Connection, code: str) -> str:
        name = api.connected(db)[0].username
        return f"Open https://t.me/{name}?start={code} and press Start, or send {code} to @{name}."

    def listener(self) -> Chore:
        from mustered.messaging.telegram import listener

        return Chore(listener.chore, listener.stop)

    def read_waiting(self, workspace: Workspace) -> None:
        from mustered.messaging.telegram import listener

        listener.read_waiting(workspace)

    def deaf_since(self, db: sqlite3.Connection) -> str | None:
        return bot.trouble_since if (bot := api.BOTS.get(db, api.KEY)) else None

    def reply_address(self, db: sqlite3.Connection, asked_at: str, member_id: str) -> tuple[str, None] | None:
        """The chat that its writer has linked now."""
        return (link.address, None) if (link := accounts.find(db, outgoing.NAME, member_id)) else None

    def findings(self, session: Session) -> Iterable[Finding]:
        from mustered.messaging.telegram import setup

        return setup.findings(session)
