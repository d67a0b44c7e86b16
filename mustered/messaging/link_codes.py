"""Linking a person's Telegram or Slack account by a one-time code."""

from datetime import timedelta
from typing import Annotated

from mustered.messaging import accounts
from mustered.messaging.accounts import Link
from mustered.messaging.services import Service, sending
from mustered.model import input_limits
from mustered.model.errors import NotFound, Refused
from mustered.model.frozen import frozen
from mustered.model.members import Member
from mustered.model.names import new_id, one_line, parse_choice
from mustered.model.times import stamp
from mustered.registry.action import Doc, action
from mustered.rules.permissions import Permission
from mustered.store.disk.sqlite import atomic
from mustered.store.session import Caller, Session
from mustered.store.state import credentials, notices
from mustered.store.state.records import Table
from mustered.tracker import shapes
from mustered.tracker.shapes import Done, Page
from mustered.tracker.sync import leadership

ServiceName = Annotated[str, Doc("telegram or slack.", choices=Service)]
_CODE_CHARS = 16
CODE = rf"[2-9a-hjkmnp-z]{{{_CODE_CHARS}}}"
"""The alphabet of `new_id`, which has no i, l or o. That tells a code from a long word."""
_CODE_MINUTES = 15
_WRONG_TRIES = 5


@frozen
class Code:
    digest: str
    expires: str


@frozen
class Tries:
    count: int
    expires: str


@frozen
class NewCode:
    service: Service
    code: str
    expires: str
    instructions: str


@frozen
class LinkShape:
    service: Service
    connected: bool
    """Whether an operator has connected the workspace to the service."""
    account: str | None
    linked: str | None


_CODES = Table("link-code", Code)
"""By service and member id, so a new code replaces the last."""
_TRIES = Table("link-tries", Tries)


@action(Permission.PERSON, "GET /alerts/links", command="alerts list")
def list_chat_links(session: Session) -> Page[LinkShape]:
    """List where your alerts go besides your inbox."""
    found = []
    for service in Service:
        link = accounts.find(session.state, service, session.actor.id)
        account, linked = (link.name, link.created) if link else (None, None)
        found.append(LinkShape(service, sending(service).is_connected(session.state), account, linked))
    return shapes.page(session.view, found)


@action(Permission.PERSON, "POST /alerts/links/{service}/code 201", command="alerts link SERVICE")
def create_link_code(session: Session, service: ServiceName) -> NewCode:
    """Make a code that links your Telegram or Slack account. It works once, within 15 minutes."""
    db, me, chosen = session.state, session.actor, parse_choice(Service, service, "service")
    leadership.require_lead(session)
    if not me.id:
        raise Refused(f"{me.handle} has no id yet", hint="run: mustered check --fix")
    if not sending(chosen).is_connected(db):
        raise Refused(f"{chosen.title()} is not connected yet", hint=f"an operator can run: mustered {chosen} connect")
    code, expires = new_id(_CODE_CHARS), _expiry(session)
    _CODES.put(db, f"{chosen} {me.id}", Code(_digest(code), expires))
    instructions = f"{sending(chosen).how_to_link(db, code)} It works once, within {_CODE_MINUTES} minutes."
    return NewCode(chosen, code, expires, instructions)


@action(Permission.PERSON, "DELETE /alerts/links/{service}", command="alerts unlink SERVICE")
def unlink_chat(session: Session, service: ServiceName) -> Done:
    """Unlink your Telegram or Slack account. It gets no more alerts, and no longer acts as you."""
    chosen = parse_choice(Service, service, "service")
    if (link := accounts.find(session.state, chosen, session.actor.id)) is None:
        raise NotFound(f"you have not linked {chosen.title()}", hint=f"mustered alerts link {chosen}")
    accounts.remove(session.state, link)
    return Done(f"Unlinked {link.service.title()}")


def redeem(session: Session, service: str, code: str, account: str, address: str, name: str = "") -> Member:
    """Link the account that sent a code. Raises Refused, in words for that sender. Call it outside `atomic`."""
    db, now, sender = session.state, stamp(session.now), f"{service} {account}"
    with atomic(db):
        for table in (_CODES, _TRIES):
            for key, value in table.all(db).items():
                if value.expires <= now:
                    table.delete(db, key)
        tries = _TRIES.get(db, sender) or Tries(0, _expiry(session))
        if tries.count >= _WRONG_TRIES:
            raise Refused(f"Too many wrong codes. Try again in {_CODE_MINUTES} minutes.")
        for key, made in _CODES.all(db).items():
            made_for, _, member_id = key.partition(" ")
            if (made_for, made.digest) == (service, _digest(code)) and (member := accounts.person(session, member_id)):
                _CODES.delete(db, key)
                shown = one_line(name)[: input_limits.WORD_CHARS] or account
                accounts.add(db, Link(Service(service), member.id, account, address, shown, now, notices.last_id(db)))
                return member
        _TRIES.put(db, sender, Tries(tries.count + 1, tries.expires))
    raise Refused("That code is wrong, was used already, or has expired. Get a new one in Settings → Alerts.")


def member_of(session: Session, service: str, account: str) -> Member | None:
    link = next((link for link in accounts.every(session.state, service) if link.account == account), None)
    return accounts.person(session, link.member_id) if link else None


def caller_of(member: Member) -> Caller:
    """A link proves who someone is, as a key does, so their role binds them."""
    return Caller(member.handle, member.id)


def _expiry(session: Session) -> str:
    return stamp(session.now + timedelta(minutes=_CODE_MINUTES))


def _digest(code: str) -> str:
    return credentials.digest(code.strip().lower())
