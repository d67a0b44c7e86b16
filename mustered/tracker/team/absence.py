"""Going away, and coming back."""

from typing import Annotated

from mustered.files.paths import Kind
from mustered.files.yaml_values import Bare
from mustered.model import dates
from mustered.model.errors import Invalid, Refused
from mustered.model.members import Member
from mustered.registry.action import Doc, action
from mustered.rules.permissions import Permission, require_over
from mustered.store.transaction import Transaction
from mustered.tracker import inputs
from mustered.tracker.modes import PROPOSE
from mustered.tracker.team import members
from mustered.tracker.team.members import MemberDetail

Whose = Annotated[str, Doc("A handle, or `me`.")]


@action(Permission.PERSON, "PUT /members/{handle}/away", PROPOSE)
def set_away(
    tx: Transaction,
    handle: Whose,
    until: Annotated[str, Doc("The last day away, or a date and time, in the workspace's time zone.")],
    delegate: Annotated[str | None, Doc("The person who stands in.")] = None,
) -> MemberDetail:
    """Mark a person as away. Routing, their questions and their alerts go to their delegate until then."""
    member, until, stand_in = _person(tx, handle), until.strip(), inputs.assignee(tx, delegate)
    until = dates.in_iso(until, dates.read(until, tx.local_now, dates.Toward.FUTURE))
    end = dates.end_of(until, tx.view.settings.timezone)
    if end is None:
        raise Invalid(f"“{until}” is too far off", hint="choose an earlier day")
    if end <= tx.now:
        raise Invalid(f"{until} has passed")
    if stand_in and (stand_in == member.handle or tx.view.member(stand_in).is_agent):
        raise Refused(f"{stand_in} cannot stand in for {member.handle}", hint="choose another person")
    tx.edit(_path(tx, member), {"away_until": Bare(until), "delegate": stand_in})
    tx.say(member.handle, f"away until {until}" + (f", {stand_in} stands in" if stand_in else ""))
    tx.settle()
    return members.get_member(tx, member.handle)


@action(Permission.PERSON, "DELETE /members/{handle}/away", PROPOSE)
def set_back(tx: Transaction, handle: Whose) -> MemberDetail:
    """End a person's absence. What went to their delegate meanwhile stays there."""
    member = _person(tx, handle)
    tx.edit(_path(tx, member), {"away_until": None, "delegate": None})
    tx.say(member.handle, "back")
    tx.settle()
    return members.get_member(tx, member.handle)


def _person(tx: Transaction, handle: str) -> Member:
    member = members.named(tx, handle)
    require_over(tx.actor, member, "say when others are away", identity=False)
    if member.is_agent:
        raise Refused(f"{member.handle} is an agent, and only people go away", hint=f"mustered pause {member.handle}")
    return member


def _path(tx: Transaction, member: Member) -> str:
    return tx.view.path_of(Kind.MEMBER, member.handle, "")
