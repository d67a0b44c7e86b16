"""A sign-in link, sent to the Telegram or Slack account that its owner linked."""

from datetime import timedelta

from mustered.actions.keys import link_with, server_url
from mustered.integrations import links, messages
from mustered.integrations.messages import Message
from mustered.model.members import Member, member_with_email
from mustered.model.times import instant
from mustered.store import credentials
from mustered.store.credentials import Kind
from mustered.store.session import Session

MINUTES = 15
_KEY = "sign-in link "
_PAUSE_SECONDS = 300


def request(session: Session, who: str) -> None:
    """Anyone can ask, so an account gets one message in five minutes at most."""
    who, team = who.strip().lower().removeprefix("@"), session.view.members
    if not (member := team.get(who) or member_with_email(team.values(), who)):
        return
    text = (
        f"Someone asked to sign in to {session.view.settings.name} as {member.handle}. If that was not you, ignore "
        f"this, and pass the link to nobody. It works once, within {MINUTES} minutes:"
    )
    once = f"{_KEY}{member.id} {session.now.timestamp() // _PAUSE_SECONDS:.0f}"
    for link in links.of_member(session.state, member):
        messages.post(
            session.state,
            link.service,
            link.address,
            text,
            once=once,
            now=session.now,
            member_id=member.id,
            courtesy=True,
        )


def completed(session: Session, message: Message) -> str:
    """The text to send. A link is made only as it leaves, so that the outbox never stores one."""
    member = links.person(session, message.member_id) if message.key.startswith(_KEY) else None
    if member is None:
        return message.text
    secret, _ = credentials.issue(session.state, Kind.LINK, member, session.now, lasts=timedelta(minutes=MINUTES))
    return f"{message.text}\n{link_with(server_url(session), secret, takes_click=True)}"


def tell(session: Session, member: Member, text: str) -> None:
    """It arrives even though their accounts are about to be unlinked."""
    for link in links.of_member(session.state, member):
        once = f"unlinked {instant(session.now)}"
        messages.post(session.state, link.service, link.address, text, once=once, now=session.now, courtesy=True)
