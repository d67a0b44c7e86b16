"""Handing replies and results to the outbox."""

import re
import sqlite3
from dataclasses import replace

from mustered.automation.skill_schedules import from_environment
from mustered.integrations import messages
from mustered.integrations.services import Service
from mustered.integrations.slack import installation
from mustered.integrations.telegram import chatting
from mustered.model.errors import Invalid
from mustered.model.routines import Firing, FiringStatus
from mustered.rules.replies import read_reply
from mustered.store import routines, threads
from mustered.store.database import atomic
from mustered.store.records import Table
from mustered.store.routines import VERDICTS
from mustered.store.session import DAEMON, Session
from mustered.store.threads import Turn
from mustered.store.workspace import Workspace

_IDLE_SECONDS = 3600
_HAS_RESULT = f"outcome IN ('{FiringStatus.COMPLETED}', '{FiringStatus.FAILED}')"
_CHANNEL = re.compile(r"[CDG][A-Z0-9]{8,20}")
ROUTINES = Table("slack-routine", str)
"""Those whose results are posted, each with the last firing that was dealt with."""


def chore(workspace: Workspace) -> float:
    with Session.open(workspace, DAEMON) as session:
        db = session.state
        if threads.turns_with_news(db) or _new_firings(db):
            with atomic(db):
                for turn in threads.turns_with_news(db):
                    _post_turn(session, turn)
                    threads.save(db, replace(turn, has_news=False))
                for firing in _new_firings(db):
                    _post_firing(session, firing)
                    ROUTINES.put(db, firing.routine, firing.id)
    return _IDLE_SECONDS


def results_channel(session: Session) -> str | None:
    return installation.chosen_channel(session.state) or from_environment(session, "SLACK_CHANNEL") or None


def follow_routine(db: sqlite3.Connection, name: str) -> None:
    """From its next result on."""
    if ROUTINES.get(db, name) is None:
        latest = routines.firings(db, f"routine = ? AND {_HAS_RESULT} ORDER BY number DESC LIMIT 1", name)
        ROUTINES.put(db, name, latest[0].id if latest else "")


def checked_channel(text: str) -> str:
    if _CHANNEL.fullmatch(text.strip()):
        return text.strip()
    hint = "a name will not do: copy the id, as C0123456789, from the foot of the channel's details in Slack"
    raise Invalid(f"“{text[:100]}” is not a channel's id", hint=hint)


def _new_firings(db: sqlite3.Connection) -> list[Firing]:
    after = "number > coalesce((SELECT number FROM firings WHERE id = ?), 0)"
    where = f"routine = ? AND {_HAS_RESULT} AND {after} ORDER BY number"
    return [firing for name, last in ROUTINES.all(db).items() for firing in routines.firings(db, where, name, last)]


def _post_turn(session: Session, turn: Turn) -> None:
    text = _plain(turn.reply) if turn.reply else turn.note or ""
    once = f"turn {turn.number} {turn.note if turn.is_open else ''}"
    if turn.address and turn.address.startswith(threads.IN_TELEGRAM):
        chatting.post(session, turn, text, once)
    elif turn.address:
        channel, _, parent = turn.address.partition(" ")
        db, thread, now = session.state, parent or None, session.now
        messages.post(db, Service.SLACK, channel, text, once=once, now=now, thread=thread, member_id=turn.member_id)
    else:
        _post_result(session, f"{turn.text}\n{text}", once)


def _post_firing(session: Session, firing: Firing) -> None:
    """A sentry keeps quiet until its line changes."""
    text, routine = firing.note, routines.defined(session.view, firing.routine).get(firing.routine)
    if firing.outcome is FiringStatus.COMPLETED:
        run = routines.runs_of(session.state, firing)[-1]
        text, verdict = _plain(read_reply(run.reply or "").output), VERDICTS.get(session.state, run.id)
        if routine and routine.sentry:
            if not verdict or verdict.unchanged is None:
                return
            text = f"{verdict.sentry}\n{firing.note}"
    _post_result(session, f"The routine {firing.routine} {firing.outcome}\n{text}", f"firing {firing.id}")


def _post_result(session: Session, text: str, once: str) -> None:
    """A channel that is not an id is shown among the troubles."""
    if (channel := results_channel(session)) and _CHANNEL.fullmatch(channel):
        messages.post(session.state, Service.SLACK, channel, text, once=once, now=session.now)


def _plain(markdown: str) -> str:
    from mustered.integrations.slack import texts

    return texts.from_markdown(markdown)
