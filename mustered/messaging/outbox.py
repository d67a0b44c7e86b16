"""Everything for a chat service leaves through here: stored first, then sent in order for each address."""

import logging
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from datetime import datetime, timedelta

from mustered.messaging import accounts, notice_relay, signin_links
from mustered.messaging.protocol import TryAgain
from mustered.messaging.services import Service, sending
from mustered.model.errors import MusteredError
from mustered.model.times import instant
from mustered.store.disk.sqlite import atomic, get_meta, set_meta
from mustered.store.session import DAEMON, Session
from mustered.store.state import outbox_messages
from mustered.store.state.outbox_messages import Message, Status
from mustered.store.workspace import Workspace
from mustered.tracker.team import alerts

log = logging.getLogger("mustered")

_IDLE_SECONDS = 3600.0
_HELD_SECONDS = 60.0
_LOOK_SECONDS = 0.25
_FIRST_RETRY_SECONDS = 5
_LONGEST_RETRY_SECONDS = 900
_ATTEMPTS = 100
"""About a day of trying."""


def chore(workspace: Workspace) -> float:
    """Each service has one message on its way at a time, in a thread, so a slow one never holds up another."""
    busy: dict[str, Future[None]] = {}
    with ThreadPoolExecutor(len(Service)) as pool:
        while True:
            with Session.open(workspace, DAEMON) as session:
                idle = _HELD_SECONDS if notice_relay.relay(session) else _IDLE_SECONDS
                waits = _waits(session)
            for message, seconds in waits.items():
                if seconds <= 0 and message.service not in busy:
                    busy[message.service] = pool.submit(_deliver, workspace, message)
            if not busy:
                return min([*waits.values(), idle])
            done, _ = wait(busy.values(), _LOOK_SECONDS, FIRST_COMPLETED)
            for future in done:
                future.result()
            busy = {service: future for service, future in busy.items() if future not in done}


def _waits(session: Session) -> dict[Message, float]:
    """The seconds until each address's next message may go."""
    db, waits = session.state, {}
    for message in outbox_messages.first_in_line(db):
        holds = (message.not_before, get_meta(db, f"{message.service} not before"))
        seconds = [_seconds_until(session, moment) for moment in holds if moment]
        # A try that lies in the future was made before the clock was set back.
        if (tried := outbox_messages.last_tried(db, message.service, message.address)) and tried <= instant(
            session.now
        ):
            seconds.append(_seconds_until(session, tried) + sending(message.service).PACE)
        waits[message] = max(seconds, default=0)
    return waits


def _seconds_until(session: Session, moment: str) -> float:
    return (datetime.fromisoformat(moment) - session.now).total_seconds()


def _deliver(workspace: Workspace, message: Message) -> None:
    with Session.open(workspace, DAEMON) as session:
        db = session.state
        if message.member_id and not accounts.person(session, message.member_id):
            outbox_messages.forget_unsent(db, message.member_id, message.service)
            return
        try:
            with signin_links.completed(session, message) as text:
                sent = sending(message.service).send(db, message.address, text, message.thread, message.its_buttons)
        except MusteredError as error:
            _note_failure(session, message, error)
        except Exception as error:  # noqa: BLE001 (a traceback could show a token)
            log.warning("%s: %s", message.service, session.mask(repr(error)))
            _note_failure(session, message, TryAgain(f"sending failed: {error!r}"))
        else:
            now = instant(workspace.clock())
            outbox_messages.close(db, message, Status.SENT, message_id=sent, tried=now, cause=None)


def _note_failure(session: Session, message: Message, error: MusteredError) -> None:
    db, now, cause = session.state, session.workspace.clock(), session.mask(error.message)
    with atomic(db):
        outbox_messages.update(db, message, attempts=message.attempts + 1, tried=instant(now), cause=cause)
        if not isinstance(error, TryAgain) or message.attempts + 1 >= _ATTEMPTS:
            outbox_messages.fail(db, message, cause)
            if not message.courtesy:
                _tell_undelivered(session, message, cause)
        elif error.seconds:
            set_meta(db, f"{message.service} not before", instant(now + timedelta(seconds=error.seconds)))
        else:
            seconds = min(_FIRST_RETRY_SECONDS * 2**message.attempts, _LONGEST_RETRY_SECONDS)
            outbox_messages.update(db, message, not_before=instant(now + timedelta(seconds=seconds)))


def _tell_undelivered(session: Session, message: Message, cause: str) -> None:
    """Once a day for each address and cause."""
    person = accounts.person(session, message.member_id)
    where = (
        f"{person.handle}'s {message.service.title()}" if person else f"{message.address} on {message.service.title()}"
    )
    once = f"undelivered {message.service} {message.address} {session.now.date()} {cause}"
    text = f"A message to {where} was not delivered: {cause}"
    alerts.alert(session, [person] if person else alerts.operators(session), text, once=once, page="/settings/alerts")
