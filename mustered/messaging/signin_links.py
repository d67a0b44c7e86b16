"""A sign-in link, sent to the chat account that its owner linked."""

from collections.abc import Iterator
from contextlib import contextmanager

from mustered.messaging import accounts, messages
from mustered.messaging.accounts import Link
from mustered.messaging.services import sending
from mustered.model.members import Member, member_with_email
from mustered.model.times import instant
from mustered.store.session import Session
from mustered.store.state import credentials, outbox_messages
from mustered.store.state.credentials import Kind
from mustered.store.state.outbox_messages import Message, Status
from mustered.tracker.team.keys import link_with, server_url

_KEY = "sign-in link "
_PAUSE_SECONDS = 300
_MOST_UNUSED = 3


def request(session: Session, who: str) -> None:
    """Anyone can ask, so an account gets few messages. One that gets no more holds links that work."""
    db, who, team = session.state, who.strip().lower().removeprefix("@"), session.view.members
    if not (member := team.get(who) or member_with_email(team.values(), who)):
        return
    text = (
        f"Someone asked to sign in to {session.view.settings.name} as {member.handle}. If that was not you, ignore "
        "this, and pass the link to nobody. It works once, within 24 hours:"
    )
    once = f"{_KEY}{member.id} {session.now.timestamp() // _PAUSE_SECONDS:.0f}"
    for link in accounts.of_member(db, member):
        if _may_send(session, link):
            service, now = sending(link.service), session.now
            messages.post(db, service, link.address, text, once=once, now=now, member_id=member.id, courtesy=True)


def _may_send(session: Session, link: Link) -> bool:
    db = session.state
    waiting = outbox_messages.find(db, Status.WAITING, service=link.service, address=link.address)
    is_on_its_way = any(message.key.startswith(_KEY) for message in waiting)
    unused = credentials.count_named(db, Kind.LINK, link.member_id, link.service, session.now)
    return not is_on_its_way and unused < _MOST_UNUSED


@contextmanager
def completed(session: Session, message: Message) -> Iterator[str]:
    """The text to send. A link is made only as it leaves, so that the outbox never stores one, and ends if it fails."""
    member = accounts.person(session, message.member_id) if message.key.startswith(_KEY) else None
    if member is None:
        yield message.text
        return
    secret, link_id = credentials.issue(session.state, Kind.LINK, member, session.now, message.service)
    try:
        yield f"{message.text}\n{link_with(server_url(session), secret, takes_click=True)}"
    except Exception:
        credentials.revoke(session.state, link_id)
        raise


def tell(session: Session, member: Member, text: str) -> None:
    """It arrives even though their accounts are about to be unlinked."""
    for link in accounts.of_member(session.state, member):
        service, once = sending(link.service), f"unlinked {instant(session.now)}"
        messages.post(session.state, service, link.address, text, once=once, now=session.now, courtesy=True)
