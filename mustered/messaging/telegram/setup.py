"""Connecting a workspace's Telegram bot."""

import re
from collections.abc import Iterator
from typing import Annotated

from mustered.messaging import accounts
from mustered.messaging.telegram import api
from mustered.messaging.telegram.api import BOTS, KEY, Bot
from mustered.messaging.telegram.outgoing import NAME
from mustered.model.errors import Invalid, Refused
from mustered.model.findings import Finding, Level
from mustered.model.frozen import frozen
from mustered.registry.action import Doc, action
from mustered.rules.permissions import Permission
from mustered.store.disk.sqlite import atomic
from mustered.store.session import Session
from mustered.store.state.vault import Undecryptable
from mustered.tracker import inputs
from mustered.tracker.shapes import Done
from mustered.tracker.sync import leadership


@frozen
class TelegramShape:
    bot: str | None
    """Its username, once one is connected."""
    url: str | None
    trouble: str | None
    """Why its messages cannot be read just now."""


@action(Permission.PERSON, "GET /telegram", command="telegram status")
def get_telegram(session: Session) -> TelegramShape:
    """Show the Telegram bot, and whether it works."""
    bot = BOTS.get(session.state, KEY)
    return TelegramShape(bot.username, bot.url, bot.trouble) if bot else TelegramShape(None, None, None)


@action(Permission.OPERATOR, "PUT /telegram")
def connect_telegram(
    session: Session,
    token: Annotated[str, Doc("As @BotFather gave it.")],
    url: Annotated[str, Doc("For a Bot API server of your own.")] = api.URL,
) -> Done:
    """Connect a Telegram bot. A new token for the same bot keeps everyone's links; another bot ends them."""
    leadership.require_lead(session)
    url, token = inputs.url(url, gets_secret=True).rstrip("/"), token.strip()
    if not re.fullmatch(r"[0-9]{1,20}:[A-Za-z0-9_-]{20,200}", token):
        raise Invalid("that is not a bot's token", hint="copy all of it from @BotFather: digits, a colon, then letters")
    me = api.call(url, token, "getMe")
    if api.call(url, token, "getWebhookInfo")["url"]:
        raise Refused(f"another program gets @{me['username']}'s messages by webhook", hint="make a bot for Mustered")
    with atomic(session.state):
        old = BOTS.get(session.state, KEY)
        offset = old.offset if old and old.id == me["id"] else None
        if old and old.id != me["id"]:
            disconnect_telegram(session)
        BOTS.put(session.state, KEY, Bot(me["id"], me["username"], url, offset), token)
    return Done(f"Connected @{me['username']}")


@action(Permission.OPERATOR, "DELETE /telegram", command="telegram disconnect")
def disconnect_telegram(session: Session) -> Done:
    """Forget the Telegram bot, with everyone's links and what it had yet to send."""
    db = session.state
    with atomic(db):
        BOTS.delete(db, KEY)
        accounts.remove_service(db, NAME)
    return Done("Disconnected Telegram")


def findings(session: Session) -> Iterator[Finding]:
    db, reconnect = session.state, "mustered telegram connect"
    if (bot := BOTS.get(db, KEY)) is None:
        return
    try:
        BOTS.secret(db, KEY)
    except Undecryptable as error:
        yield Finding(Level.FAULT, "telegram", error.message, error.hint)
        return
    if bot.trouble:
        yield Finding(Level.FAULT, "telegram", bot.trouble, f"mend that, or give it another token: {reconnect}")
    elif not accounts.every(db, NAME):
        yield Finding(Level.NOTE, "telegram", f"nobody has linked @{bot.username}", "mustered alerts link telegram")
    else:
        yield Finding(Level.OK, "telegram", f"connected as @{bot.username}")
