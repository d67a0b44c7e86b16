"""Who acts for a person who is away. The files alone decide: an absence lasts until its keys are removed."""

from mustered.model.members import Member, Role
from mustered.rules.board_queries import View


def stand_in(view: View, member: Member) -> Member | None:
    """The first person who is present along their chain of delegates, starting with themselves."""
    passed: set[str] = set()
    while member.is_away:
        passed.add(member.handle)
        delegate = view.members.get(member.delegate or "")
        if delegate is None or delegate.is_agent or delegate.handle in passed:
            return None
        member = delegate
    return member


def cover(view: View, member: Member, *, but: str | None = None) -> Member | None:
    """For what cannot wait: their stand-in, else an owner or an admin who is present."""
    other = stand_in(view, member)
    return other if other and other.handle != but else in_charge(view, but=but, present=True)


def in_charge(view: View, *, but: str | None = None, present: bool = False) -> Member | None:
    """An owner, else an admin."""
    people = (m for role in (Role.OWNER, Role.ADMIN) for m in view.members.values() if m.role is role)
    return next((m for m in people if m.handle != but and not (present and m.is_away)), None)
