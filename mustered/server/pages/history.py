"""The lines of the timeline and of an item's history. Each is one run, or one actor's commit."""

from collections.abc import Sequence

from mustered.model.frozen import frozen
from mustered.server.pages import long_lists
from mustered.server.pages.timeline_sentences import Line, lines
from mustered.store.index import timeline
from mustered.store.session import Session
from mustered.tracker.items.timeline import event, matching

_CHANGES_AT_FIRST = 12


@frozen
class Group:
    name: str
    """As a list that may be cut."""
    events: Sequence[Line]
    """Oldest first."""
    total: int

    @property
    def run(self) -> str | None:
        return self.events[-1].run


@frozen
class History:
    groups: Sequence[Group]
    total: int


def shown(session: Session, ref: str | None, board: str | None = None, by: str | None = None) -> History:
    where = matching(session, ref, board, by)
    with timeline.current(session.workspace, session.view) as history:
        found = history.groups(
            where, long_lists.shown("history"), lambda key: long_lists.shown(_name(key), _CHANGES_AT_FIRST)
        )
        groups = [Group(_name(each.key), lines(map(event, each.entries)), each.total) for each in found]
        return History(groups, history.group_count(where))


def _name(key: str) -> str:
    return f"event-{key}"
