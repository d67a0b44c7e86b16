"""The Slack app that an operator connected, in the server's state."""

import sqlite3
from enum import StrEnum

from mustered.model.frozen import frozen
from mustered.store.state.records import Table

API = "https://slack.com/api/"
COMMAND = "/mustered"


class Secret(StrEnum):
    BOT_TOKEN = "bot_token"
    APP_TOKEN = "app_token"
    SIGNING_SECRET = "signing_secret"


@frozen
class Installation:
    url: str
    team: str
    team_id: str
    bot_user: str
    bot_name: str
    connected: str


@frozen
class Listening:
    """How the last try at Socket Mode went."""

    trouble: str | None = None


_INSTALLATION = Table("slack", Installation)
_SECRETS = Table("Slack app", str)
_LISTENING = Table("slack-listening", Listening)
_CHANNEL = Table("slack-channel", str)


def find(db: sqlite3.Connection) -> Installation | None:
    return _INSTALLATION.get(db, "")


def has(db: sqlite3.Connection, which: Secret) -> bool:
    return _SECRETS.get(db, which) is not None


def secret(db: sqlite3.Connection, which: Secret) -> str | None:
    return _SECRETS.secret(db, which)


def save(db: sqlite3.Connection, app: Installation, secrets: dict[Secret, str]) -> None:
    remove(db)
    _INSTALLATION.put(db, "", app)
    for which, value in secrets.items():
        _SECRETS.put(db, which, which, value)


def remove(db: sqlite3.Connection) -> None:
    _INSTALLATION.delete(db, "")
    _LISTENING.delete(db, "")
    for which in Secret:
        _SECRETS.delete(db, which)


def listening(db: sqlite3.Connection) -> Listening | None:
    return _LISTENING.get(db, "")


def note_listening(db: sqlite3.Connection, now: Listening | None) -> None:
    _LISTENING.put(db, "", now) if now else _LISTENING.delete(db, "")


def chosen_channel(db: sqlite3.Connection) -> str | None:
    return _CHANNEL.get(db, "")


def choose_channel(db: sqlite3.Connection, channel: str) -> None:
    _CHANNEL.put(db, "", channel)
