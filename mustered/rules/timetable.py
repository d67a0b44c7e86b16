"""The instants, or slots, that a schedule names. All of them are in UTC, since Python takes both 01:30s for one."""

import heapq
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import groupby, pairwise
from zoneinfo import ZoneInfo

from mustered.model.schedules import Schedule

_MINUTE = timedelta(minutes=1)
_HOUR = timedelta(hours=1)
_DAY = timedelta(days=1)


def after(schedule: Schedule, moment: datetime) -> Iterator[datetime]:
    """The slots later than `moment`, earliest first."""
    return (slot for slot in _slots(schedule, moment, backward=False) if slot > moment)


def up_to(schedule: Schedule, moment: datetime) -> Iterator[datetime]:
    """The slots no later than `moment`, latest first."""
    return (slot for slot in _slots(schedule, moment, backward=True) if slot <= moment)


def _slots(schedule: Schedule, moment: datetime, *, backward: bool) -> Iterator[datetime]:
    """From a little short of `moment`. croniter walks the wall clock, as with a zone it fires twice in autumn."""
    zone = schedule.zone
    if schedule.once:
        return iter([_first_shown(datetime.fromisoformat(schedule.once), zone)])
    offsets = [(moment + days * _DAY).astimezone(zone).utcoffset() or timedelta() for days in (-1, 0, 1)]
    wall = moment.astimezone(UTC).replace(tzinfo=None, second=0, microsecond=0)
    margin = _MINUTE if len(set(offsets)) == 1 else 2 * _HOUR
    start = wall + max(offsets) + margin if backward else wall + min(offsets) - margin
    streams = [_instants(cron, zone, start, backward) for cron in schedule.crons]
    return (slot for slot, _ in groupby(heapq.merge(*streams, reverse=backward)))


def _instants(cron: str, zone: ZoneInfo, start: datetime, backward: bool) -> Iterator[datetime]:
    """A job for every hour follows real time. Any other fires once for each time that it names."""
    from croniter import croniter  # type: ignore[import-untyped]

    walk = croniter(cron, start, ret_type=datetime)
    walls = walk.all_prev() if backward else walk.all_next()
    if walk.expanded[1] != ["*"]:
        yield from (_first_shown(wall, zone) for wall in walls)
        return
    for one, other in pairwise(_all_shown(walls, zone, backward)):
        yield one
        if _HOUR < abs(other - one) < 2 * _HOUR:  # The clocks changed by half an hour.
            yield min(one, other) + _HOUR


def _all_shown(walls: Iterator[datetime], zone: ZoneInfo, backward: bool) -> Iterator[datetime]:
    held: list[datetime] = []
    for wall in walls:
        found = _shown(wall, zone)
        held += found
        # The two passes through a repeated hour interleave, so they are put in order once it is over.
        if len(found) == 1:
            yield from sorted(held, reverse=backward)
            held = []


def _shown(wall: datetime, zone: ZoneInfo) -> list[datetime]:
    """When the zone's clock shows this time: never in spring's gap, and twice in autumn's repeat."""
    first, second = (wall.replace(tzinfo=zone, fold=fold).astimezone(UTC) for fold in (0, 1))
    return [] if first > second else sorted({first, second})


def _first_shown(wall: datetime, zone: ZoneInfo) -> datetime:
    """A time that the clock skips comes when the clock changes."""
    while not (found := _shown(wall, zone)):
        wall += _MINUTE
    return found[0]
