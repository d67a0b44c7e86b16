"""What the outbox has yet to deliver, or could not."""

from collections import Counter
from collections.abc import Iterator

from mustered.messaging import accounts, messages
from mustered.messaging.services import Service, sending
from mustered.model.errors import NotFound, Refused
from mustered.model.findings import Finding, Level
from mustered.model.frozen import frozen
from mustered.model.names import new_id
from mustered.registry.action import action
from mustered.rules.change_descriptions import shorten
from mustered.rules.permissions import Permission
from mustered.store.disk.sqlite import atomic
from mustered.store.session import Session
from mustered.store.state import outbox_messages
from mustered.store.state.outbox_messages import Message, Status
from mustered.tracker import shapes
from mustered.tracker.shapes import Cursor, Done, Limit, Page
from mustered.tracker.sync import leadership
from mustered.tracker.team import alerts


@frozen
class Delivery:
    id: int
    service: str
    to: str
    text: str
    status: Status
    cause: str | None
    created: str


@action(Permission.PERSON, "GET /alerts/deliveries", command="alerts outbox")
def list_deliveries(session: Session, limit: Limit = 50, cursor: Cursor = None) -> Page[Delivery]:
    """List your messages that wait or failed, newest first, with the cause. Operators also see those to channels."""
    me = session.actor.handle
    found = [
        Delivery(
            m.id, m.service, me if m.member_id else m.address, shorten(m.text), Status(m.status), m.cause, m.created
        )
        for m in reversed(_undelivered(session))
    ]
    return shapes.sliced(session.view, found, limit, cursor)


@action(Permission.PERSON, "POST /alerts/deliveries/retry", command="alerts retry")
def retry_deliveries(session: Session) -> Done:
    """Send your failed messages again."""
    with atomic(session.state):
        failed = _failed(session)
        for message in failed:
            outbox_messages.update(
                session.state, message, status=Status.WAITING, attempts=0, not_before=None, cause=None
            )
    return Done(_queued(session, f"Trying {len(failed)} again"))


@action(Permission.PERSON, "DELETE /alerts/deliveries", command="alerts dismiss")
def dismiss_deliveries(session: Session) -> Done:
    """Give up on your failed messages."""
    with atomic(session.state):
        failed = _failed(session)
        for message in failed:
            outbox_messages.close(session.state, message, Status.DROPPED)
    return Done(f"Dismissed {len(failed)}")


@action(Permission.PERSON, "POST /alerts/test", command="alerts test")
def send_test_alert(session: Session) -> Done:
    """Send a test message to your linked Telegram and Slack."""
    leadership.require_lead(session)
    db, me = session.state, session.actor
    linked = accounts.of_member(db, me)
    if not linked:
        names = " nor ".join(service.title() for service in Service)
        raise Refused(f"you have linked neither {names}", hint=f"mustered alerts link {next(iter(Service))}")
    text = f"This is a test. {me.handle}'s alerts from {session.view.settings.name} arrive here."
    for link in linked:
        once = f"test {new_id(12)}"
        messages.post(db, sending(link.service), link.address, text, once=once, now=session.now, member_id=me.id)
    return Done(_queued(session, f"Sending a test message to {' and '.join(link.service.title() for link in linked)}"))


def findings(session: Session) -> Iterator[Finding]:
    if leader := leadership.other_leader(session):
        text = f"nothing is sent or read here, since the installation {leader} leads"
        connected = (service for service in Service if service.load().is_connected(session.state))
        yield from (Finding(Level.FAULT, each, text, "connect it there, and disconnect it here") for each in connected)
    failed = (message for message in _undelivered(session) if message.cause)
    for (service, cause), count in Counter((message.service, message.cause) for message in failed).items():
        yield Finding(Level.FAULT, service, f"{count} not delivered: {cause}", "mustered alerts outbox")


def _undelivered(session: Session) -> list[Message]:
    is_operator = session.actor in alerts.operators(session)
    return outbox_messages.undelivered(session.state, session.actor.id, nobodys_too=is_operator)


def _failed(session: Session) -> list[Message]:
    if failed := [message for message in _undelivered(session) if message.status == Status.FAILED]:
        return failed
    raise NotFound("no message has failed")


def _queued(session: Session, doing: str) -> str:
    return doing if leadership.is_dispatching(session.workspace) else f"{doing}, once the server runs"
