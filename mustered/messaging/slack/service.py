"""Slack as a chat service."""

import sqlite3
from collections.abc import Iterable

from mustered.messaging.protocol import ChatService
from mustered.messaging.slack import installation, outgoing
from mustered.model.findings import Finding
from mustered.registry.feature import Chore
from mustered.store.session import Session


class Slack(ChatService):
    sending = outgoing
    to_connect = "the Slack app", "/settings/slack"

    def is_connected(self, db: sqlite3.Connection) -> bool:
        return installation.find(db) is not None

    def how_to_link(self, db: sqlite3.Connection, code: str) -> str:
        app = installation.find(db)
        return f"In Slack, send {code} to @{app.bot_name if app else 'Mustered'} in a direct message."

    def listener(self) -> Chore:
        from mustered.messaging.slack import listener

        return Chore(listener.chore, listener.stop)

    def reply_address(self, db: sqlite3.Connection, asked_at: str, member_id: str) -> tuple[str, str | None]:
        channel, _, parent = asked_at.partition(" ")
        return channel, parent or None

    def results_address(self, session: Session) -> str | None:
        from mustered.messaging.slack import results_channel

        return results_channel.usable_channel(session)

    def findings(self, session: Session) -> Iterable[Finding]:
        from mustered.messaging.slack import setup

        return setup.findings(session)
