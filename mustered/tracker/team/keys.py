"""API keys and sign-in links."""

from typing import Annotated

from mustered.model import input_limits
from mustered.model.errors import Forbidden, NotFound, Refused
from mustered.model.frozen import frozen
from mustered.model.members import Member
from mustered.model.names import one_line
from mustered.registry.action import Doc, action
from mustered.rules.permissions import Permission, allows, require
from mustered.store.disk.sqlite import atomic, get_meta
from mustered.store.session import Session
from mustered.store.state import credentials, lent_keys
from mustered.store.state.credentials import Kind
from mustered.store.state.records import OPERATORS
from mustered.tracker import inputs, shapes
from mustered.tracker.shapes import Done, Page

Whose = Annotated[str | None, Doc("Yourself, unless given.")]
SERVER_URL = "server_url"
"""The state's note of where this workspace was last served."""


@frozen
class NewKey:
    key: str
    id: str
    handle: str


@frozen
class KeyShape:
    id: str
    handle: str
    name: str
    created: str


@frozen
class SignInLink:
    url: str
    handle: str


@action(Permission.PERSON, "POST /keys 201", command="key create [HANDLE]")
def create_key(session: Session, handle: Whose = None, name: Annotated[str, Doc("What it is for.")] = "") -> NewKey:
    """Make an API key that acts as you, or as an agent. It is shown this once."""
    member = _holder(session, handle)
    label = one_line(name)[: input_limits.WORD_CHARS]
    with atomic(session.state):
        secret, key_id = credentials.issue(session.state, Kind.KEY, member, session.now, label)
        if member.is_agent:
            lent_keys.note(session.state, secret, session.actor.id)
    return NewKey(secret, key_id, member.handle)


@action(Permission.PERSON, "GET /keys", command="key list")
def list_keys(session: Session) -> Page[KeyShape]:
    """List your keys. Admins see everyone's."""
    me, handles = session.actor, {member.id: member.handle for member in session.view.members.values()}
    keys = [
        KeyShape(key.id, handles[key.member_id], key.name, key.created)
        for key in credentials.keys(session.state)
        if key.member_id in handles and (key.member_id == me.id or allows(me, Permission.ADMIN))
    ]
    return shapes.page(session.view, keys)


@action(Permission.PERSON, "DELETE /keys/{id}", command="key revoke ID")
def revoke_key(session: Session, id: str) -> Done:
    """Revoke a key."""
    if id not in (key.id for key in list_keys(session).items):
        raise NotFound(f"you have no key “{id}”", hint="mustered key list")
    credentials.revoke(session.state, id)
    return Done(f"Revoked {id}")


@action(Permission.PERSON, "DELETE /signins")
def end_other_signins(session: Session) -> Done:
    """Sign out every other browser of yours, and end your unused sign-in links."""
    credentials.sign_out_others(session.state, session.actor, session.caller.credential_id)
    return Done("Signed out everywhere else")


@action(Permission.PERSON, "POST /signin-links 201")
def create_signin_link(session: Session, handle: Whose = None) -> SignInLink:
    """Make a link that signs a browser in. It works once, within 24 hours."""
    member, url = _holder(session, handle), server_url(session)
    if member.is_agent:
        raise Refused("agents do not sign in", hint=f"mustered key create {member.handle}")
    secret, _ = credentials.issue(session.state, Kind.LINK, member, session.now)
    # One from the server is for another device, and the chat app that carries it there must not use it up.
    return SignInLink(link_with(url, secret, takes_click=not session.caller.is_local), member.handle)


def link_with(url: str, secret: str, *, takes_click: bool) -> str:
    """A browser sends no fragment, so no proxy logs the secret. A link that is opened on this machine passes none."""
    if takes_click:
        return f"{url}/join/#{secret}"
    return f"{url}/signin/{'' if url.startswith('http:') and inputs.is_loopback(url) else '#'}{secret}"


def server_url(session: Session) -> str:
    if url := get_meta(session.state, SERVER_URL):
        return url
    raise Refused("this workspace has not been served yet", hint="run `mustered serve` first")


def _holder(session: Session, handle: str | None) -> Member:
    member = session.actor if handle in (None, "me") else session.view.member(handle or "")
    if member != session.actor:
        require(session.actor, Permission.ADMIN, "make keys for others")
        # A commit could give an agent's file an operator's id.
        if not (session.caller.is_local or (member.is_agent and not OPERATORS.get(session.state, member.id))):
            raise Forbidden(
                "a key or link for another person would let you act as them",
                hint="they make their own, or get one from the CLI on the server's machine",
            )
    return member
