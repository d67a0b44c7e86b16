"""Which account on a chat service is which member. A link holds the member's permanent id, never their handle."""

import sqlite3

from mustered.model.frozen import frozen
from mustered.model.members import Member
from mustered.store.session import Session
from mustered.store.state import credentials, outbox_messages
from mustered.store.state.records import Table


@frozen
class Link:
    service: str
    member_id: str
    account: str
    address: str
    """Where their alerts go."""
    name: str
    """The account as the service shows it."""
    created: str
    after_notice: int
    """Notices up to this one came before the link, and are not sent."""


_LINKS = Table("link", Link, admits=True)


def find(db: sqlite3.Connection, service: str, member_id: str) -> Link | None:
    return _LINKS.get(db, f"{service} {member_id}")


def of_member(db: sqlite3.Connection, member: Member) -> list[Link]:
    return [link for link in every(db) if link.member_id == member.id]


def every(db: sqlite3.Connection, service: str | None = None) -> list[Link]:
    return [link for link in _LINKS.all(db).values() if service in (None, link.service)]


def add(db: sqlite3.Connection, link: Link) -> None:
    """A member has one account on a service, and an account one member."""
    for other in every(db, link.service):
        if other.account == link.account or other.member_id == link.member_id:
            remove(db, other)
    _LINKS.put(db, f"{link.service} {link.member_id}", link)


def remove(db: sqlite3.Connection, link: Link) -> None:
    _LINKS.delete(db, f"{link.service} {link.member_id}")
    outbox_messages.forget_unsent(db, link.member_id, link.service)
    credentials.revoke_named(db, credentials.Kind.LINK, link.member_id, link.service)


def remove_service(db: sqlite3.Connection, service: str) -> None:
    """Its messages go too: another bot's will have the same ids."""
    for link in every(db, service):
        remove(db, link)
    outbox_messages.forget_service(db, service)


def member_of(session: Session, service: str, account: str) -> Member | None:
    link = next((link for link in every(session.state, service) if link.account == account), None)
    return person(session, link.member_id) if link else None


def person(session: Session, member_id: str | None) -> Member | None:
    """None for one who was removed, and for an agent that a commit gave their id."""
    return next((m for m in session.view.members.values() if m.id == member_id and not m.is_agent), None)
