"""Handing agents' replies and routines' results to the outbox."""

import sqlite3
from dataclasses import replace

from mustered.automation.routines import routine_state
from mustered.automation.routines.routine_state import POSTED
from mustered.messaging import messages
from mustered.messaging.services import Service
from mustered.model.routines import Firing, FiringStatus
from mustered.rules.closing_lines import read_reply
from mustered.store.disk.sqlite import atomic
from mustered.store.index import routines
from mustered.store.session import DAEMON, Session
from mustered.store.state import chat_threads, routine_firings, runs
from mustered.store.state.chat_threads import Address, Turn
from mustered.store.state.runs import VERDICTS
from mustered.store.workspace import Workspace

_IDLE_SECONDS = 3600


def chore(workspace: Workspace) -> float:
    with Session.open(workspace, DAEMON) as session:
        db = session.state
        if POSTED.keys(db):
            routine_state.forget_removed(session)
        if chat_threads.turns_with_news(db) or _new_firings(db):
            with atomic(db):
                for turn in chat_threads.turns_with_news(db):
                    _post_turn(session, turn)
                    chat_threads.save(db, replace(turn, has_news=False))
                for firing in _new_firings(db):
                    _post_firing(session, firing)
                    POSTED.put(db, firing.routine, firing.id)
    return _IDLE_SECONDS


def _post_turn(session: Session, turn: Turn) -> None:
    text = _plain(turn.reply) if turn.reply else turn.note or ""
    once = f"turn {turn.number} {turn.note if turn.is_open else ''}"
    if not turn.address:
        _post_result(session, f"{turn.text}\n{text}", once)
        return
    db, asked = session.state, Address.of(turn.address)
    service = Service(asked.service).load()
    if found := service.reply_address(db, asked.where, turn.member_id):
        (address, thread), now = found, session.now
        messages.post(db, service.sending, address, text, once=once, now=now, thread=thread, member_id=turn.member_id)


def _new_firings(db: sqlite3.Connection) -> list[Firing]:
    return [
        firing for name, last in POSTED.all(db).items() for firing in routine_firings.with_result_after(db, name, last)
    ]


def _post_firing(session: Session, firing: Firing) -> None:
    """A sentry keeps quiet until its line changes."""
    text, routine = firing.note, routines.defined(session.view, firing.routine).get(firing.routine)
    if firing.outcome is FiringStatus.COMPLETED:
        run = runs.of_firing(session.state, firing)[-1]
        text, verdict = _plain(read_reply(run.reply or "").output), VERDICTS.get(session.state, run.id)
        if routine and routine.sentry:
            if not verdict or verdict.unchanged is None:
                return
            text = f"{verdict.sentry}\n{firing.note}"
    _post_result(session, f"The routine {firing.routine} {firing.outcome}\n{text}", f"firing {firing.id}")


def _post_result(session: Session, text: str, once: str) -> None:
    for service in map(Service.load, Service):
        if address := service.results_address(session):
            messages.post(session.state, service.sending, address, text, once=once, now=session.now)


def _plain(markdown: str) -> str:
    from mustered.messaging import plain_text

    return plain_text.from_markdown(markdown)
