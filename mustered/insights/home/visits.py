"""When each person last looked at Home."""

from datetime import timedelta

from mustered.model.frozen import frozen
from mustered.model.times import stamp
from mustered.store.session import Session
from mustered.store.state.records import Table

_BETWEEN_VISITS = timedelta(minutes=30)


@frozen
class Visit:
    previous: str
    latest: str


_VISITS = Table("visit", Visit)


def last(session: Session) -> str:
    """Looking again within half an hour is the same visit."""
    me, now = session.actor.id, stamp(session.now)
    known = _VISITS.get(session.state, me)
    visit = known or Visit(stamp(session.now - timedelta(days=7)), now)
    if visit.latest < stamp(session.now - _BETWEEN_VISITS):
        visit = Visit(visit.latest, now)
    elif visit.latest < stamp(session.now - timedelta(minutes=1)):
        visit = Visit(visit.previous, now)
    if visit != known and not session.workspace.is_read_only:
        _VISITS.put(session.state, me, visit)
    return visit.previous
