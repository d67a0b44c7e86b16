"""Letting a locked-out person back in. The link's maker could use it, so all are told, and it opens nothing private."""

from collections.abc import Callable
from dataclasses import replace

from mustered.model.errors import Forbidden, NotFound, Refused, Unauthenticated
from mustered.model.frozen import frozen
from mustered.model.members import Member
from mustered.model.times import stamp
from mustered.registry.action import action
from mustered.rules.permissions import Permission, allows, outranks
from mustered.store import member_removals
from mustered.store.disk.sqlite import atomic
from mustered.store.session import Session
from mustered.store.state import chat_threads, credentials, notices
from mustered.store.state.credentials import Kind
from mustered.store.state.notices import NoticeKind
from mustered.store.state.records import OPERATORS, Table
from mustered.tracker import shapes
from mustered.tracker.shapes import Done, Page
from mustered.tracker.team import members
from mustered.tracker.team.invitations import POINTED_OUT
from mustered.tracker.team.keys import SignInLink, link_with, server_url


@frozen
class Reset:
    member_id: str
    handle: str
    by_id: str
    by: str
    made: str
    used: str | None = None
    is_local: bool = False
    """It was made on the server's machine."""


_RESETS = Table("reset", Reset)
"""By the member's id and a running number. No action or commit takes one out."""


@action(Permission.PERSON, "POST /members/{handle}/reset 201")
def reset_signin(session: Session, handle: str) -> SignInLink:
    """Make a link that lets a locked-out person back in, once, within 7 days. The whole team is told.

    Using it ends their other sign-ins, keys, linked accounts and operator's rights, and locks their chats."""
    db, me, member = session.state, session.actor, members.named(session, handle)
    if member.is_agent:
        raise Refused("agents do not sign in", hint=f"mustered key create {member.handle}")
    if member == me:
        raise Refused("you need no reset, since you are here", hint="mustered signin")
    _require_right(session, member)
    url = server_url(session)
    with atomic(db):
        credentials.revoke_kind(db, Kind.RESET, member)
        secret, _ = credentials.issue(db, Kind.RESET, member, session.now)
        reset = Reset(member.id, member.handle, me.id, me.handle, stamp(session.now), None, session.caller.is_local)
        _RESETS.put(db, key := _key(member, len(_of(session, member)) + 1), reset)
        text = f"{me.handle} made a link that resets {member.handle}'s sign-in"
        _tell_team(
            session, f"{text}. If {member.handle} did not ask for it, they or an owner can cancel it.", f"made {key}"
        )
    return SignInLink(link_with(url, secret, takes_click=True), member.handle)


@action(Permission.PERSON, "DELETE /members/{handle}/reset")
def cancel_reset(session: Session, handle: str) -> Done:
    """End a reset link that has not been used. The person can, and so can whoever could make one."""
    member = members.named(session, handle)
    if member != session.actor:
        _require_right(session, member)
    if not open_for(session, member):
        raise NotFound(f"{member.handle} has no open reset link")
    credentials.revoke_kind(session.state, Kind.RESET, member)
    return Done(f"Cancelled the reset link for {member.handle}")


@action(Permission.PERSON, "GET /resets", command="member resets")
def list_resets(session: Session) -> Page[Reset]:
    """List every reset of a sign-in, the latest first."""
    return shapes.page(session.view, sorted(_RESETS.all(session.state).values(), key=lambda reset: reset.made)[::-1])


@action(Permission.OPERATOR, "POST /members/{handle}/chats/unlock")
def unlock_chats(session: Session, handle: str) -> Done:
    """Give back the chats that a reset locked, once you know that the right person used it. Its maker cannot."""
    db, me, member = session.state, session.actor, members.named(session, handle)
    if not chat_threads.count_locked(db, member):
        raise NotFound(f"{member.handle} has no locked chats")
    if not (session.caller.is_local or may_unlock(session, member)):
        raise Forbidden(f"you took part in the reset of {member.handle}'s sign-in", hint="ask another operator")
    with atomic(db):
        chat_threads.unlock(db, member)
        text = f"{me.handle} unlocked {member.handle}'s earlier chats."
        _tell_team(session, text, f"unlocked {_key(member, len(_of(session, member)))}")
    return Done(f"Unlocked the chats of {member.handle}")


def may_reset(session: Session, actor: Member, member: Member) -> bool:
    """An operator can do anything on the server's machine, and is the way back for an only owner."""
    is_operator = allows(actor, Permission.OPERATOR) and OPERATORS.get(session.state, actor.id) is not None
    return actor != member and (is_operator or outranks(actor, member))


def may_unlock(session: Session, member: Member) -> bool:
    return session.actor.id not in (member.id, *(reset.by_id for reset in _of(session, member) if reset.used))


def open_for(session: Session, member: Member) -> Reset | None:
    return _of(session, member)[-1] if credentials.holds(session.state, Kind.RESET, member, session.now) else None


def lately_used(session: Session) -> Reset | None:
    since, member = stamp(session.now - POINTED_OUT), session.actor
    return next((reset for reset in reversed(_of(session, member)) if (reset.used or "") > since), None)


def carry_out(session: Session, tell_linked: Callable[[Session, Member, str], None]) -> None:
    """The caller has just used their reset link. Each way in that this ends says why, to whoever still holds it."""
    db, member = session.state, session.actor
    session.end_removed()
    earlier = _of(session, member)
    reset, key = earlier[-1], _key(member, len(earlier))
    maker = session.view.member_with_id(reset.by_id)
    if not (reset.is_local or (maker and may_reset(session, maker, member))):
        raise Unauthenticated(
            "this reset link has ended, since whoever made it could not make it today",
            hint="ask an owner for a new one",
        )
    text = f"{member.handle}'s sign-in was reset on {session.local_now.date()}, with a link that {reset.by} made"
    more = ", linked accounts and operator's rights" if member.id in OPERATORS.keys(db) else " and linked accounts"
    news = f"{text}. That ended their other sign-ins, keys{more}. Any earlier chats of theirs are locked."
    with atomic(db):
        for kind in (Kind.BROWSER, Kind.KEY):
            for digest in credentials.held(db, kind, member, session.now):
                member_removals.ENDED.put(db, digest, text)
        tell_linked(session, member, f"{news} If you did not ask for that, tell an owner.")
        member_removals.end_access(db, member.id)
        chat_threads.lock(db, member)
        _RESETS.put(db, key, replace(reset, used=stamp(session.now)))
        _tell_team(session, news, f"used {key}")


def _require_right(session: Session, member: Member) -> None:
    if not may_reset(session, session.actor, member):
        who = "owners" if allows(member, Permission.ADMIN) else "admins, owners"
        raise Forbidden(f"only {who} and operators can reset {member.handle}'s sign-in", hint="ask one of them")


def _key(member: Member, number: int) -> str:
    return f"{member.id} {number:06}"


def _of(session: Session, member: Member) -> list[Reset]:
    """Oldest first."""
    return [reset for reset in _RESETS.all(session.state).values() if reset.member_id == member.id]


def _tell_team(session: Session, text: str, event: str) -> None:
    for person in (member for member in session.view.members.values() if not member.is_agent):
        once, page = f"reset {event}", "/settings/people"
        notices.tell(session.state, person, NoticeKind.ALERT, text, session.now, once=once, page=page)
