"""The actions that link and unlink a person's account on a chat service."""

from typing import Annotated

from mustered.messaging import accounts, link_codes
from mustered.messaging.services import Service
from mustered.model.errors import NotFound, Refused
from mustered.model.frozen import frozen
from mustered.model.names import parse_choice
from mustered.registry.action import Doc, action
from mustered.rules.permissions import Permission
from mustered.store.session import Session
from mustered.tracker import shapes
from mustered.tracker.shapes import Done, Page
from mustered.tracker.sync import leadership

ServiceName = Annotated[str, Doc(f"{' or '.join(Service)}.", choices=Service)]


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


@action(Permission.PERSON, "GET /alerts/links", command="alerts list")
def list_chat_links(session: Session) -> Page[LinkShape]:
    """List where your alerts go besides your inbox."""
    found = []
    for service in Service:
        link = accounts.find(session.state, service, session.actor.id)
        account, linked = (link.name, link.created) if link else (None, None)
        found.append(LinkShape(service, service.load().is_connected(session.state), account, linked))
    return shapes.page(session.view, found)


@action(Permission.PERSON, "POST /alerts/links/{service}/code 201", command="alerts link SERVICE")
def create_link_code(session: Session, service: ServiceName) -> NewCode:
    """Make a code that links your Telegram or Slack account. It works once, within 15 minutes."""
    db, me, chosen = session.state, session.actor, parse_choice(Service, service, "service")
    leadership.require_lead(session)
    if not me.id:
        raise Refused(f"{me.handle} has no id yet", hint="run: mustered check --fix")
    if not chosen.load().is_connected(db):
        raise Refused(f"{chosen.title()} is not connected yet", hint=f"an operator can run: mustered {chosen} connect")
    code, expires = link_codes.issue(session, chosen, me)
    instructions = f"{chosen.load().how_to_link(db, code)} It works once, within {link_codes.MINUTES} minutes."
    return NewCode(chosen, code, expires, instructions)


@action(Permission.PERSON, "DELETE /alerts/links/{service}", command="alerts unlink SERVICE")
def unlink_chat(session: Session, service: ServiceName) -> Done:
    """Unlink your Telegram or Slack account. It gets no more alerts, and no longer acts as you."""
    chosen = parse_choice(Service, service, "service")
    if (link := accounts.find(session.state, chosen, session.actor.id)) is None:
        raise NotFound(f"you have not linked {chosen.title()}", hint=f"mustered alerts link {chosen}")
    accounts.remove(session.state, link)
    return Done(f"Unlinked {link.service.title()}")
