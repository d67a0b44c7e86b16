"""How far each schedule has got. A timer only moves forward, which is why no slot comes up twice."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import islice, takewhile

from mustered.automation.schedules.timed import Timed
from mustered.files import paths
from mustered.model.frozen import frozen
from mustered.model.schedules import KEYS, Schedule
from mustered.model.times import stamp
from mustered.rules import timetable
from mustered.store.disk.sqlite import atomic
from mustered.store.session import Session
from mustered.store.state import slots
from mustered.store.state.records import Table
from mustered.store.state.slots import Outcome, Slot
from mustered.tracker.team import alerts

LOOK = timedelta(minutes=1)
"""How often a running scheduler notes that it has looked."""

_MISSED_LISTED = 10
_LONG = timedelta(days=1)


@frozen
class Timer:
    schedule: Schedule
    done: str
    """Every slot up to here is dealt with, or was never this timer's."""
    due: str | None
    skips: int = 0
    """How many slots were skipped since one fired."""
    trouble: str | None = None
    """Why the last slot failed."""

    def is_due(self, now: datetime) -> bool:
        return self.due is not None and self.due <= stamp(now)

    def moved_to(self, moment: datetime) -> "Timer":
        due = next(timetable.after(self.schedule, moment), None)
        return replace(self, done=stamp(moment), due=stamp(due) if due else None)

    def passed(self, moment: datetime) -> list[datetime]:
        """The slots that are open at `moment`, latest first, and no more of them than a record needs."""
        done = datetime.fromisoformat(self.done)
        return list(islice(takewhile(done.__lt__, timetable.up_to(self.schedule, moment)), _MISSED_LISTED + 2))


@frozen
class Watch:
    looked: str
    """The latest time at which the scheduler looked. No new timer starts before it."""
    head: str
    slept: tuple[str, ...] = ()
    """The start and the end of the last long gap between two looks."""


TIMERS = Table("timer", Timer)
_WATCH = Table("scheduler", Watch)


def align(session: Session, everything: Mapping[str, Timed]) -> dict[str, Timer]:
    """Give each running schedule its timer, and no other."""
    db, now, zone = session.state, session.now, session.view.settings.timezone
    watch, timers = _WATCH.get(db, "watch"), TIMERS.all(db)
    wanted = {key: timed.schedule.in_zone(zone) for key, timed in everything.items() if not timed.paused}
    is_fresh = watch and stamp(now - LOOK) < watch.looked <= stamp(now)
    is_same = wanted == {key: timer.schedule for key, timer in timers.items()}
    if is_fresh and is_same and not any(timer.is_due(now) for timer in timers.values()):
        return timers

    from mustered.store.git.file_history import KeyEdits
    from mustered.store.git.objects import Objects

    last = watch or Watch(stamp(now), session.view.head)
    edits = KeyEdits(Objects(session.workspace.git_dir), last.head, session.view.head)
    looked = datetime.fromisoformat(last.looked)
    slept = (last.looked, stamp(now)) if now - looked > _LONG else last.slept
    with atomic(db):
        kept = timers
        if looked - now > _LONG and _was_set_right(session, last):
            looked, slept, kept = now, (), {}
        if edits.last(paths.SETTINGS, ("leader",)):
            # The slots until now were another leader's, which may have fired them.
            looked, kept = max(looked, now), {}
        rezoned = edits.last(paths.SETTINGS, ("timezone",))

        aligned = {}
        for key in wanted.keys() | kept.keys():
            timer, timed = kept.get(key), everything.get(key)
            times = [edits.last(timed.path, KEYS)] if timed and timed.path else []
            times += [rezoned] if timed and not timed.schedule.timezone else []
            edited = max(filter(None, times), default=None)
            if timer and timer.schedule == wanted.get(key) and not edited:
                aligned[key] = timer
                continue
            start = max(looked, min(edited or now, now))
            if timer:
                miss(session, key, timer, timer.passed(start), "its schedule was changed or paused before it fired")
            if key in wanted:
                aligned[key] = Timer(wanted[key], "", None).moved_to(start)

        for key in timers.keys() - aligned.keys():
            TIMERS.delete(db, key)
        for key in (key for key in aligned if aligned[key] != timers.get(key)):
            TIMERS.put(db, key, aligned[key])
        if (seen := Watch(stamp(max(looked, now)), session.view.head, slept)) != watch:
            _WATCH.put(db, "watch", seen)
    return aligned


def inherit(session: Session) -> None:
    """The lead has just come from the installation whose timers these are, and it has fired nothing since."""
    if watch := _WATCH.get(session.state, "watch"):
        _WATCH.put(session.state, "watch", replace(watch, head=session.view.head))


def miss(session: Session, key: str, timer: Timer, passed: list[datetime], why: str) -> None:
    """Past a few, one record stands for all the earlier slots."""
    for n, slot in reversed(list(enumerate(passed[:_MISSED_LISTED]))):
        since = timer.due if n + 1 == _MISSED_LISTED < len(passed) else None
        slots.record(session.state, key, Slot(stamp(slot), Outcome.MISSED, why, since=since))


def _was_set_right(session: Session, watch: Watch) -> bool:
    """A clock that is far behind. If it is back from a leap ahead, nothing fired in between, and timers may follow."""
    if watch.slept and watch.slept[0] <= stamp(session.now) < watch.slept[1]:
        slots.forget_missed_after(session.state, session.now)
        return True
    if TIMERS.all(session.state):
        text = f"The server's clock went back. No schedule fires until it is past {watch.looked} again."
        alerts.alert(session, alerts.operators(session), text, once=f"clock {watch.looked}")
    return False
