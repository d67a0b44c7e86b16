"""What a merge would do to the schedules."""

from datetime import datetime

from mustered.model.frozen import frozen
from mustered.model.recurring_tasks import Recurring, filled
from mustered.model.routines import Routine
from mustered.model.schedules import Schedule, time_in_words
from mustered.model.times import stamp
from mustered.rules import timetable
from mustered.store.index import recurring_tasks, routines
from mustered.store.index.snapshot import Snapshot

Running = dict[str, tuple[Recurring | Routine, Schedule]]


@frozen
class NextFiring:
    subject: str
    time: str | None
    text: str


def running(view: Snapshot) -> Running:
    """What would fire, by path."""
    found: dict[str, Recurring | Routine] = {
        **recurring_tasks.recurring(view),
        **{routines.path_of(view, name): routine for name, routine in routines.defined(view).items()},
    }
    return {
        path: (each, each.schedule.in_zone(view.settings.timezone))
        for path, each in found.items()
        if each.schedule and not each.paused and not view.problems(path=path)
    }


def next_firings(before: Running, after: Running, now: datetime) -> list[NextFiring]:
    stopped = [NextFiring(_subject(before[path][0]), None, "stops firing") for path in before if path not in after]
    return stopped + [_next(*after[path], now) for path in after if after[path] != before.get(path)]


def _next(definition: Recurring | Routine, schedule: Schedule, now: datetime) -> NextFiring:
    slot = next(timetable.after(schedule, now), None)
    if slot is None:
        return NextFiring(_subject(definition), None, "will not fire, since its time has passed")
    if isinstance(definition, Routine):
        does = f"runs {definition.agent}"
    else:
        does = f"files “{filled(definition.title, slot.astimezone(schedule.zone).date())}”"
    return NextFiring(_subject(definition), stamp(slot), f"next {does} on {time_in_words(slot, schedule.zone)}")


def _subject(definition: Recurring | Routine) -> str:
    return definition.name if isinstance(definition, Routine) else definition.key
