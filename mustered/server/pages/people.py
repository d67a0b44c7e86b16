"""The team's people, each with what the reader may do about them."""

from mustered.admin import operators
from mustered.model.members import Member, Role
from mustered.rules.permissions import outranks
from mustered.server import signin_options
from mustered.server.pages.layout import Values, page
from mustered.store.session import Session
from mustered.store.state import chat_threads
from mustered.tracker.team import invitations, keys, members, signin_resets


@page(
    "settings/people.html",
    "/settings/people",
    reads=[operators.list_operators, signin_resets.list_resets, keys.list_keys, members.list_members],
)
def people(session: Session) -> Values:
    found = [member for member in session.view.members.values() if not member.is_agent]
    owners = [member for member in found if member.role is Role.OWNER]
    return {
        "people": [(person, _standing(session, person) | {"is_last_owner": owners == [person]}) for person in found],
        "operators": operators.list_operators(session).items,
        "resets": signin_resets.list_resets(session).items,
        "keys": keys.list_keys(session).items,
    }


def _standing(session: Session, person: Member) -> Values:
    me, is_established = session.actor, invitations.is_established(session, person)
    locked_chats = chat_threads.count_locked(session.state, person)
    return {
        "has_joined": invitations.has_joined(session.state, person),
        "is_locked_out": not signin_options.has_way_in(session, person),
        "is_outranked": outranks(me, person),
        "may_invite": not is_established and outranks(me, person),
        "may_reset": is_established and signin_resets.may_reset(session, me, person),
        "open_reset": signin_resets.open_for(session, person),
        "locked_chats": locked_chats,
        "may_unlock": locked_chats and signin_resets.may_unlock(session, person),
    }
