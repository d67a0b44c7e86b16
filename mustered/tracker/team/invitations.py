"""Invitations and single sign-on. Who may sign in as whom is in the server's state, where no commit reaches."""

import sqlite3
from datetime import datetime, timedelta
from typing import Annotated

from mustered.model.errors import Forbidden, Invalid, NotFound, Refused, Unauthenticated, suggest
from mustered.model.frozen import frozen
from mustered.model.members import Member
from mustered.model.times import stamp
from mustered.registry.action import Doc, action
from mustered.rules.permissions import Permission, outranks, require_over
from mustered.store.disk.sqlite import atomic
from mustered.store.session import Session
from mustered.store.state import credentials
from mustered.store.state.credentials import Kind
from mustered.store.state.records import JOINED, OPERATORS, Table
from mustered.tracker import inputs, shapes
from mustered.tracker.shapes import Done, Page
from mustered.tracker.team.keys import link_with, server_url
from mustered.tracker.team.members import checked_emails

_GOOGLE = "https://accounts.google.com"
DISCOVERY = "/.well-known/openid-configuration"


@frozen
class IdentityProvider:
    name: str
    issuer: str
    client_id: str


@frozen
class Invitation:
    url: str
    handle: str
    email: str | None


IDENTITY_PROVIDERS = Table("identity provider", IdentityProvider, admits=True)
_INVITED = Table("invited", str, admits=True)
"""The address that each invited member may sign in with, by their id."""
_SENDERS = Table("invited by", str)
"""By an invited member's id, that of whoever invited them through the server."""
_ACCEPTED = Table("invitation used", str)
"""By a member's id, when an invitation that another member had seen let them in."""
POINTED_OUT = timedelta(days=30)
"""Whoever uses an invitation or a reset link can pass another link off as it. For so long, its use is pointed out."""
_IDENTITIES = Table("identity", str, admits=True)
"""A member's id, by the issuer and subject that they sign in as."""


@action(Permission.ADMIN, "POST /members/{handle}/invitation 201", command="member invite HANDLE")
def invite_member(
    session: Session,
    handle: str,
    email: Annotated[str | None, Doc("The address to accept from single sign-on; their first, unless given.")] = None,
) -> Invitation:
    """Invite a person who has not signed in yet, with a link to open in a browser. It works once, within 7 days."""
    db, member = session.state, session.view.member(handle)
    require_over(session.actor, member, "invite people", identity=True)
    if member.is_agent:
        raise Refused("agents do not sign in", hint=f"mustered key create {member.handle}")
    if not session.caller.is_local and is_established(session, member):
        hint = f"if they are locked out, reset their sign-in: mustered member reset {member.handle}"
        raise Forbidden(f"a link for {member.handle} would let you act as them", hint=hint)
    given = checked_emails(session.view, member.handle, [email or ""])
    if len(given) > 1:
        raise Invalid("an invitation is for one address")
    url, address = server_url(session), next((each.lower() for each in (*given, *member.emails)), None)
    with atomic(db):
        credentials.revoke_kind(db, Kind.INVITATION, member)
        secret, _ = credentials.issue(db, Kind.INVITATION, member, session.now)
        for earlier in _invited_at(db, address):
            _INVITED.delete(db, earlier)
        _INVITED.put(db, member.id, address or "")
        _SENDERS.put(db, member.id, session.caller.member_id or "")
    return Invitation(link_with(url, secret, takes_click=True), member.handle, address)


@action(Permission.PERSON, "GET /identity-providers", command="sso list")
def list_identity_providers(session: Session) -> Page[IdentityProvider]:
    """List the OpenID Connect providers that people can sign in with."""
    return shapes.page(session.view, list(IDENTITY_PROVIDERS.all(session.state).values()))


@action(Permission.OPERATOR, "PUT /identity-providers/{name}")
def add_identity_provider(
    session: Session,
    name: str,
    client_id: str,
    client_secret: str,
    issuer: Annotated[str | None, Doc("Its issuer URL. Not needed for the name google.")] = None,
) -> Done:
    """Let invited people sign in with Google or another OpenID Connect provider."""
    name = inputs.name(name)
    if not issuer and name != "google":
        raise Invalid(f"{name} needs its issuer URL", hint="only the name google has one built in")
    if not (inputs.secret(client_id) and inputs.secret(client_secret)):
        raise Invalid("a provider needs a client id and a client secret")
    provider = IdentityProvider(name, _issuer(issuer or _GOOGLE), client_id.strip())
    message = f"Added {name}. Register this redirect URI with it: {server_url(session)}/sso/{name}/callback"
    with atomic(session.state):
        if IDENTITY_PROVIDERS.get(session.state, name):
            hint = f"choose another name, or change it with: mustered sso edit {name}"
            raise Refused(f"there is a provider {name} already", hint=hint)
        IDENTITY_PROVIDERS.put(session.state, name, provider, client_secret.strip())
    return Done(message)


@action(Permission.OPERATOR, "PATCH /identity-providers/{name}")
def update_identity_provider(
    session: Session,
    name: str,
    client_id: str = "",
    client_secret: Annotated[str, Doc("Blank keeps the stored secret, which goes to no other host.")] = "",
    issuer: str = "",
) -> Done:
    """Change a provider that people sign in with. What is left blank stays."""
    with atomic(session.state):
        old, secret = _provider(session, name), inputs.secret(client_secret)
        provider = IdentityProvider(old.name, _issuer(issuer or old.issuer), inputs.secret(client_id) or old.client_id)
        if not secret:
            inputs.require_same_host(old.issuer, provider.issuer, "client secret")
        kept = secret or IDENTITY_PROVIDERS.secret(session.state, old.name)
        IDENTITY_PROVIDERS.put(session.state, old.name, provider, kept)
    return Done(f"Saved {old.name}")


@action(Permission.OPERATOR, "DELETE /identity-providers/{name}", command="sso remove NAME")
def remove_identity_provider(session: Session, name: str) -> Done:
    """Stop signing people in with a provider."""
    IDENTITY_PROVIDERS.delete(session.state, _provider(session, name).name)
    return Done(f"Removed {name}")


def _provider(session: Session, name: str) -> IdentityProvider:
    if provider := IDENTITY_PROVIDERS.get(session.state, name.lower()):
        return provider
    raise NotFound(f"there is no provider “{name}”", hint=suggest(name, IDENTITY_PROVIDERS.all(session.state)))


def _issuer(text: str) -> str:
    return inputs.url(text.strip().removesuffix(DISCOVERY), gets_secret=True).rstrip("/")


def has_joined(db: sqlite3.Connection, member: Member) -> bool:
    return bool(JOINED.get(db, member.id))


def is_established(session: Session, member: Member) -> bool:
    """They have a past or rights here, which an invitation would hand to its sender."""
    db = session.state
    return (
        has_joined(db, member)
        or credentials.holds(db, Kind.KEY, member, session.now)
        or member.id in OPERATORS.keys(db)
    )


def has_single_sign_on(db: sqlite3.Connection, member: Member) -> bool:
    return bool(IDENTITY_PROVIDERS.keys(db)) and member.id in _IDENTITIES.all(db).values()


def lately_used(session: Session) -> str | None:
    """When the caller's invitation was used."""
    used = _ACCEPTED.get(session.state, session.actor.id)
    return used if used and used > stamp(session.now - POINTED_OUT) else None


def check_sender(session: Session, invited: Member) -> None:
    """Whoever sent an invitation could use it, so it must not open more to them than they may reach today."""
    db = session.state
    if not (sender_id := _SENDERS.get(db, invited.id)):
        return
    sender = session.view.member_with_id(sender_id)
    if not (sender and outranks(sender, invited)) or (
        OPERATORS.get(db, invited.id) and not OPERATORS.get(db, sender.id)
    ):
        raise Unauthenticated(
            "this invitation has ended, since whoever sent it could not invite you today",
            hint="ask an owner for a new one",
        )


def start_browser_session(db: sqlite3.Connection, member: Member, now: datetime) -> str:
    if member.is_agent:
        raise Unauthenticated("agents do not sign in")
    with atomic(db):
        if _SENDERS.get(db, member.id) and not has_joined(db, member):
            _ACCEPTED.put(db, member.id, stamp(now))
        JOINED.put(db, member.id, True)
        for kind in (Kind.INVITATION, Kind.RESET):  # Whoever sent such a link has seen it.
            credentials.revoke_kind(db, kind, member)
        return credentials.issue(db, Kind.BROWSER, member, now)[0]


def member_signing_in(session: Session, identity: str, verified_email: str | None, linking: Member | None) -> Member:
    """A known identity; else the signed-in person who is adding it; else whoever was invited at that address."""
    db, members = session.state, {member.id: member for member in session.view.members.values() if member.id}
    with atomic(db):
        member = linking or members.get(_IDENTITIES.get(db, identity) or "") or _invitee(session, verified_email)
        _IDENTITIES.put(db, identity, member.id)
        _INVITED.delete(db, member.id)
    return member


def _invitee(session: Session, verified_email: str | None) -> Member:
    """The address lasts as long as the invitation. Once they have joined, it has to be one on their profile."""
    if not verified_email:
        hint = "sign in with a link, and then link this account on your profile"
        raise Unauthenticated("the provider has not verified your address", hint=hint)
    db, address = session.state, verified_email.lower()
    invited = _invited_at(db, address)
    for member in (member for member in session.view.members.values() if member.id in invited):
        is_their_own = has_joined(db, member) and address in map(str.lower, member.emails)
        if is_their_own:
            return member
        if credentials.holds(db, Kind.INVITATION, member, session.now):
            check_sender(session, member)
            return member
    raise Unauthenticated(f"{verified_email} has no open invitation", hint="ask an admin for one")


def _invited_at(db: sqlite3.Connection, address: str | None) -> list[str]:
    return [member_id for member_id, invited in _INVITED.all(db).items() if invited == address]
