"""The ways in that a signed-out person is offered, and whether someone who signs out has one."""

from mustered.messaging import accounts
from mustered.messaging.services import Service
from mustered.model.members import Member
from mustered.server.access import Gate
from mustered.store.session import Session
from mustered.store.state import credentials, state
from mustered.store.state.credentials import Kind
from mustered.tracker.team import invitations
from mustered.tracker.team.invitations import IDENTITY_PROVIDERS


def ways_in(gate: Gate) -> dict[str, list[str]]:
    with state.opened(gate.workspace) as db:
        services = [service.title() for service in Service if service.load().is_connected(db)]
        return {"providers": list(IDENTITY_PROVIDERS.all(db)), "services": services}


def has_way_in(session: Session, member: Member, *, leaving: int = 0) -> bool:
    """By themselves, once they are `leaving` so many of their sign-ins."""
    db = session.state
    return (
        len(credentials.held(db, Kind.BROWSER, member, session.now)) > leaving
        or credentials.holds(db, Kind.KEY, member, session.now)
        or bool(accounts.of_member(db, member))
        or invitations.has_single_sign_on(db, member)
    )


def warning(session: Session, member: Member) -> str | None:
    """For someone who is about to sign out."""
    if has_way_in(session, member, leaving=1):
        return None
    return (
        "This is your only sign-in, and you have no key or linked account, so someone else would have to let you back "
        "in. To keep a way in, first make a key on your profile."
    )
