"""Who an unassigned item goes to."""

from collections import Counter

from mustered.model.items import Item
from mustered.model.members import Member
from mustered.rules.absence import stand_in
from mustered.rules.board_queries import View, column_of


def wanted_skill(view: View, item: Item) -> str | None:
    """A handed-off item wants its column's reviewer; any other its own skill, else its column's."""
    column = column_of(view, item)
    if column and column.handoff and item.handed_off_by:
        return column.handoff
    return item.skill or (column.skill if column else None)


def candidates(view: View, item: Item) -> list[Member]:
    """Those with the skill who are present; else their stand-ins; else the work waits for one who is away."""
    skill = wanted_skill(view, item)
    able = [m for m in view.members.values() if skill in m.skills and m.handle != item.handed_off_by]
    stand_ins = (other for m in able if (other := stand_in(view, m)) and other.handle != item.handed_off_by)
    return [m for m in able if not m.is_away] or list(dict.fromkeys(stand_ins)) or able


def missing_skill(view: View, item: Item) -> str | None:
    """The `db` of "needs db": what an unassigned item wants and nobody can give."""
    if item.assignee or not item.is_open or candidates(view, item):
        return None
    return wanted_skill(view, item)


def least_busy(view: View, item: Item, given: Counter[str]) -> str | None:
    """`given` counts work that the caller has moved and the view does not show yet."""
    handles = sorted(member.handle for member in candidates(view, item))
    if len(handles) < 2:
        return handles[0] if handles else None
    return min(handles, key=lambda handle: view.load(handle) + given[handle])
