"""One schedule as people see it: its next times, and what became of its slots."""

from collections.abc import Sequence
from datetime import datetime
from itertools import islice
from typing import Annotated

from mustered.automation.schedules.timed import Timed
from mustered.model.errors import Invalid
from mustered.model.frozen import frozen
from mustered.model.schedules import Schedule, time_in_words
from mustered.model.times import stamp
from mustered.registry.action import Doc
from mustered.rules import timetable
from mustered.store.index import recurring_tasks
from mustered.store.session import Session
from mustered.store.state import slots
from mustered.store.state.slots import Outcome

ScheduleText = Annotated[
    str,
    Doc(
        "As `daily at 08:00`, `weekdays at 9am`, `every mon, wed at 17:30`, `monthly on the 31st at 09:00`, "
        "`once at 2027-03-01 09:00`, or five cron fields."
    ),
]
Timezone = Annotated[str | None, Doc("As Europe/Lisbon. The workspace's unless given.", tool=False)]

_NEXT = 3


@frozen
class Moment:
    time: str
    words: str


@frozen
class PastSlot:
    time: str
    words: str
    outcome: Outcome
    note: str | None
    made: str | None


@frozen
class Scheduled:
    key: str
    title: str
    link: str
    words: str
    paused: bool
    problem: str | None
    """Why it cannot fire."""
    next: Sequence[Moment]
    slots: Sequence[PastSlot]
    """The recent ones, latest first."""


def checked(session: Session, text: str, timezone: str | None) -> Schedule:
    """A schedule that someone wants to save. Raises Invalid, also for one that would never fire."""
    from mustered.files.schedules import parse

    schedule = parse(text, timezone, session.local_now)
    if not next_times(session, schedule, 1):
        raise Invalid(f"“{schedule.text}” is in the past", hint="choose a later time, or check the time zone")
    return schedule


def next_times(session: Session, schedule: Schedule, count: int) -> list[datetime]:
    return list(islice(timetable.after(schedule.in_zone(session.view.settings.timezone), session.now), count))


def upcoming(session: Session, schedule: Schedule) -> list[Moment]:
    zone = schedule.in_zone(session.view.settings.timezone).zone
    return [Moment(stamp(slot), time_in_words(slot, zone)) for slot in next_times(session, schedule, _NEXT)]


def scheduled(session: Session, timed: Timed, recent: int = slots.RECENT) -> Scheduled:
    schedule = timed.schedule.in_zone(session.view.settings.timezone)

    def words(time: str) -> str:
        return time_in_words(datetime.fromisoformat(time), schedule.zone)

    past = [
        PastSlot(
            slot.time,
            f"{words(slot.since)} to {words(slot.time)}" if slot.since else words(slot.time),
            slot.outcome,
            slot.note,
            slot.made,
        )
        for slot in slots.recent(session.state, timed.key, recent)
    ]
    problem = timed.path and recurring_tasks.problem_of(session.view, timed.path)
    coming = [] if timed.paused or problem else upcoming(session, schedule)
    return Scheduled(timed.key, timed.title, timed.link, str(schedule), timed.paused, problem, coming, past)
