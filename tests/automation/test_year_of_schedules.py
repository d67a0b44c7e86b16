"""A year of slots, held against an oracle that only watches a wall clock."""

import calendar
import random
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise, takewhile
from zoneinfo import ZoneInfo

import pytest

from mustered.automation import scheduler
from mustered.files.schedules import parse
from mustered.model.times import stamp
from mustered.rules import timetable
from mustered.store.state import state
from tests.support.timing import Jobs, Timeless

ZONES = ("America/New_York", "Australia/Lord_Howe", "Asia/Kolkata")
START, END = datetime(2027, 1, 1, tzinfo=UTC), datetime(2028, 1, 1, tzinfo=UTC)
CHANGES = ("2027-03-14T07:00Z", "2027-04-03T15:00Z", "2027-10-02T15:30Z", "2027-11-07T06:00Z")
STEP = timedelta(minutes=15)


def last_day(day):
    return calendar.monthrange(day.year, day.month)[1]


DAILY = {
    "30 1 * * *": ("01:30", lambda day: True),
    "daily at 02:15": ("02:15", lambda day: True),
    "weekdays at 9am": ("09:00", lambda day: day.weekday() < 5),
    "every wed, sun at 1:45": ("01:45", lambda day: day.weekday() in (2, 6)),
    "weekly on sunday at 02:30": ("02:30", lambda day: day.weekday() == 6),
    "monthly on the 31st at 23:45": ("23:45", lambda day: day.day == last_day(day)),
    "monthly on the 30th at 00:00": ("00:00", lambda day: day.day == min(30, last_day(day))),
    "once at 2027-11-07 01:30": ("01:30", lambda day: str(day) == "2027-11-07"),
}
HOURLY = {"0 * * * *": (0,), "45 * * * *": (45,), "*/30 * * * *": (0, 30)}


def watched(zone, start, end):
    """The slots of each schedule. A daily one fires when the clock first reaches its time on one of its days, and an
    hourly one at its minutes, or else an hour after its last."""
    found, reached, last = {text: [] for text in (*DAILY, *HOURLY)}, set(), {}
    for n in range(-100, (end - start) // STEP + 1):
        now = start + n * STEP
        wall = now.astimezone(ZoneInfo(zone))
        day, shown = wall.date(), f"{wall.hour:02}:{wall.minute:02}"
        firing = [text for text, minutes in HOURLY.items() if wall.minute in minutes or last.get(text) == n - 4]
        last |= dict.fromkeys(firing, n)
        for text, (time, is_its_day) in DAILY.items():
            if shown >= time and (text, day) not in reached and is_its_day(day):
                reached.add((text, day))
                firing.append(text)
        for text in firing if n > 0 else ():
            found[text].append(stamp(now))
    return found


class Killed(BaseException):
    pass


@pytest.fixture
def clone(ws):
    """A server keeps the state open too. Otherwise SQLite folds its log into the file after every pass."""
    with closing(state.connect(ws.workspace)):
        yield Timeless(ws.path)


def simulate(clone, jobs, texts, start, end, nap):
    """Every pass is a restart. Some are killed as they fire, and some follow a clock that was set back."""
    chance = random.Random(7)

    def maybe_die():
        if chance.random() < 0.02:
            raise Killed

    def look(now):
        clone.now = now
        while True:
            with suppress(Killed):
                return scheduler.chore(workspace)

    workspace, now = clone.workspace, start
    jobs.timed = []
    for zone in ZONES:
        for text in texts:
            jobs.add(f"{start} {zone} {text}", text, zone, then=maybe_die)
    jobs.fired(clone, "")
    look(now)
    while now < end:
        now = min(now + nap(chance), end)
        look(now)
        if chance.random() < 0.05:
            look(now - timedelta(minutes=chance.randrange(1, 600)))
            look(now)
    for zone in ZONES:
        expected = watched(zone, start, end)
        for text in texts:
            assert jobs.fired(clone, f"{start} {zone} {text}") == expected[text] != [], (zone, text)


def test_a_year_with_restarts_fires_every_slot_exactly_once(clone, monkeypatch):
    def nap(chance):
        return timedelta(seconds=chance.randrange(19 * 3600, 23 * 3600))

    simulate(clone, Jobs().install(monkeypatch), DAILY, START, END, nap)


def test_hourly_jobs_fire_once_in_every_real_hour_while_the_clocks_change(clone, monkeypatch):
    jobs, around = Jobs().install(monkeypatch), timedelta(hours=2)
    for change in map(datetime.fromisoformat, CHANGES):
        simulate(clone, jobs, HOURLY, change - around, change + around, lambda _: STEP)
        hours = jobs.fired(clone, f"{change - around} America/New_York 0 * * * *")
        assert {b - a for a, b in pairwise(map(datetime.fromisoformat, hours))} == {timedelta(hours=1)}
        hours = jobs.fired(clone, f"{change - around} Australia/Lord_Howe 0 * * * *")
        assert max(b - a for a, b in pairwise(map(datetime.fromisoformat, hours))) == timedelta(hours=1)


@pytest.mark.parametrize("zone", ZONES)
def test_an_hourly_job_has_the_oracles_slots_all_year(zone):
    slots = takewhile(END.__ge__, timetable.after(parse("45 * * * *", zone), START))
    assert list(map(stamp, slots)) == watched(zone, START, END)["45 * * * *"]


@pytest.mark.parametrize("change", CHANGES)
def test_looking_ahead_and_back_from_any_moment_of_a_change_agrees_with_the_oracle(change):
    change = datetime.fromisoformat(change)
    zone = ZONES[change.hour == 15]
    expected = watched(zone, change - timedelta(days=4), change + timedelta(days=4))
    for text in ("30 1 * * *", "daily at 02:15", *HOURLY):
        for moment in (change + n * STEP for n in range(-5, 6)):
            earlier = [slot for slot in expected[text] if slot <= stamp(moment)]
            later = expected[text][len(earlier) :]
            assert list(map(stamp, islice(timetable.after(parse(text, zone), moment), 3))) == later[:3]
            assert list(map(stamp, islice(timetable.up_to(parse(text, zone), moment), 3))) == earlier[:-4:-1]
