"""Telegram's Bot API. The token is part of every URL, so no URL may reach a log or an error."""

import logging
import sqlite3
from functools import cache
from typing import TYPE_CHECKING, Any

from mustered.messaging.protocol import TryAgain, Undeliverable
from mustered.model.frozen import frozen
from mustered.store.state.records import Table

if TYPE_CHECKING:
    import httpx

URL = "https://api.telegram.org"
KEY = "bot"
_TIMEOUT_SECONDS = 10


@frozen
class Bot:
    id: int
    username: str
    url: str
    offset: int | None = None
    """The id after the last update that was handled, until Telegram has confirmed it."""
    trouble: str | None = None
    trouble_since: str | None = None
    not_before: str | None = None


BOTS = Table("Telegram bot", Bot)


def connected(db: sqlite3.Connection) -> tuple[Bot, str]:
    """The bot and its token."""
    bot, token = BOTS.get(db, KEY), BOTS.secret(db, KEY)
    if not (bot and token):
        raise Undeliverable("no Telegram bot is connected", hint="an operator can run: mustered telegram connect")
    return bot, token


def call(url: str, token: str, method: str, **parameters: Any) -> Any:
    """Raises TryAgain or Undeliverable."""
    import httpx

    timeout = httpx.Timeout(_TIMEOUT_SECONDS, read=_TIMEOUT_SECONDS + parameters.get("timeout", 0))
    try:
        response = _client().post(f"{url}/bot{token}/{method}", json=parameters, timeout=timeout)
    except httpx.HTTPError as error:
        raise TryAgain(f"Telegram cannot be reached ({type(error).__name__})") from None
    status = response.status_code
    try:
        reply = response.json()
        if reply["ok"]:
            return reply["result"]
    except (ValueError, LookupError, TypeError):
        raise TryAgain(f"{url} did not answer as Telegram does (HTTP {status})") from None
    cause = f"Telegram says “{str(reply.get('description', status)).replace(token, '…')}”"
    if status == httpx.codes.TOO_MANY_REQUESTS or response.is_server_error:
        raise TryAgain(cause, reply.get("parameters", {}).get("retry_after"))
    if status in (httpx.codes.UNAUTHORIZED, httpx.codes.NOT_FOUND):
        raise Undeliverable("Telegram does not accept the bot's token", hint="get the token from @BotFather")
    if status == httpx.codes.CONFLICT:
        raise Undeliverable(
            f"another program reads this bot's messages. {cause}", hint="give each workspace its own bot"
        )
    raise Undeliverable(cause)


@cache
def _client() -> "httpx.Client":
    import httpx

    logging.getLogger("httpx").setLevel(logging.WARNING)  # It logs each request's URL.
    return httpx.Client()
