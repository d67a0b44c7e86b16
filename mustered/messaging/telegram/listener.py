"""Reading the bot's messages by long polling, so the server needs no public address."""

import threading
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from mustered.messaging.protocol import TryAgain
from mustered.messaging.telegram import api, incoming
from mustered.messaging.telegram.api import BOTS, KEY, Bot
from mustered.model.errors import MusteredError
from mustered.model.times import instant
from mustered.store.disk.sqlite import atomic
from mustered.store.session import DAEMON, Session
from mustered.store.state import state
from mustered.store.state.vault import Undecryptable
from mustered.store.workspace import Workspace
from mustered.tracker.sync import leadership
from mustered.tracker.team import alerts

_POLL_SECONDS = 25
_LOOK_SECONDS = 0.25
_IDLE_SECONDS = 3600.0
_RETRY_SECONDS = (5, 60)
_OUTAGE = timedelta(minutes=5)
_WANTED = ("message", "edited_message", "callback_query")
_stopped: set[Path] = set()


def chore(workspace: Workspace) -> float:
    return _read(workspace, _POLL_SECONDS)


def read_waiting(workspace: Workspace) -> None:
    """For a single pass. A running server is the one reader that Telegram allows."""
    if not leadership.is_dispatching(workspace):
        with suppress(Undecryptable):  # Doctor reports it.
            _read(workspace, 0)


def _read(workspace: Workspace, patience: int) -> float:
    _stopped.discard(workspace.git_dir)
    with state.opened(workspace) as db:
        bot = BOTS.get(db, KEY)
        if bot is None:
            return _IDLE_SECONDS
        if bot.not_before and (left := datetime.fromisoformat(bot.not_before) - workspace.clock()) > timedelta():
            return left.total_seconds()
        poll = _start_poll(*api.connected(db), patience)
        while not wait([poll], _LOOK_SECONDS).done:
            # Telegram keeps what an abandoned poll was given, until a later offset confirms it.
            if workspace.git_dir in _stopped or BOTS.get(db, KEY) != bot:
                return 0
    try:
        updates = poll.result()
    except MusteredError as error:
        return _note_trouble(workspace, bot, error)
    healthy = Bot(bot.id, bot.username, bot.url)
    for update in updates:
        if "message" in update:
            incoming.handle(workspace, bot, update["message"])
        elif "callback_query" in update:
            incoming.press(workspace, update["callback_query"])
        elif "edited_message" in update:
            incoming.refuse_edit(workspace, update["edited_message"])
        bot = _save(workspace, bot, replace(healthy, offset=update["update_id"] + 1))
    if not updates:
        # This poll confirmed the offset. It must not be kept: after a quiet week the ids start anywhere.
        _save(workspace, bot, healthy)
    return 0


def stop(workspace: Workspace) -> None:
    _stopped.add(workspace.git_dir)


def _start_poll(bot: Bot, token: str, patience: int) -> Future[Any]:
    """In a thread that does not keep the process from ending, as an executor's would."""
    poll: Future[Any] = Future()
    parameters = {"timeout": patience, "allowed_updates": _WANTED, "offset": bot.offset or 0}

    def ask() -> None:
        try:
            poll.set_result(api.call(bot.url, token, "getUpdates", **parameters))
        except Exception as error:  # noqa: BLE001 (the reader of the result raises it)
            poll.set_exception(error)

    threading.Thread(target=ask, name="telegram", daemon=True).start()
    return poll


def _save(workspace: Workspace, old: Bot, new: Bot) -> Bot:
    """Unless an operator has connected anew meanwhile."""
    if new != old:
        with state.opened(workspace) as db, atomic(db):
            if BOTS.get(db, KEY) == old:
                BOTS.update(db, KEY, new)
    return new


def _note_trouble(workspace: Workspace, bot: Bot, error: MusteredError) -> float:
    """The wait grows with the outage, and the operators hear of one that lasts."""
    now, (shortest, longest) = workspace.clock(), _RETRY_SECONDS
    since = bot.trouble_since or instant(now)
    lasted = now - datetime.fromisoformat(since)
    named = error.seconds if isinstance(error, TryAgain) else None
    seconds = named or min(max(lasted.total_seconds(), shortest), longest)
    not_before = instant(now + timedelta(seconds=seconds))
    _save(workspace, bot, replace(bot, trouble=error.message, trouble_since=since, not_before=not_before))
    if lasted >= _OUTAGE:
        with Session.open(workspace, DAEMON) as session:
            text = f"Replies to @{bot.username} cannot be read: {error.message}"
            alerts.alert(session, alerts.operators(session), text, once=f"telegram {since}", page="/settings/alerts")
    return seconds
