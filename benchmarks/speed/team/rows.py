"""The team's rows of the table."""

import tempfile
from pathlib import Path

from benchmarks.speed import servers
from benchmarks.speed.team import backlogs, trials
from tests.support.clone import Clone

_AT_ONCE, _AT_ONCE_GOAL_SECONDS = 12, 28
_BACKLOG, _SLOTS, _BACKLOG_GOAL = 100, 8, 1.25
_UNCHECKED_SCALE = 0.2


def measure(folder, seed, scale):
    seconds = backlogs.Seconds().times(scale)
    tasks = backlogs.independent(_AT_ONCE)
    at_once = _trial(folder, tasks, slots=_AT_ONCE, seconds=seconds)
    work = f"build {seconds.build:g} s, review {seconds.review:g} s, check {seconds.check:g} s"
    goal = _AT_ONCE_GOAL_SECONDS * scale
    found = _found(at_once, backlogs.least_seconds(tasks, _AT_ONCE, seconds))
    yield f"{_AT_ONCE} independent tasks at once: {work}", "", found, f"{goal:g} s", at_once.seconds < goal

    tasks = backlogs.seeded(_BACKLOG, seed)
    backlog = _trial(folder, tasks, slots=_SLOTS, seconds=seconds)
    least = backlogs.least_seconds(tasks, _SLOTS, seconds)
    work = f"{_BACKLOG} tasks with dependencies, {_SLOTS} at once, a tenth failing or conflicting at first"
    yield work, "", _found(backlog, least), f"{_BACKLOG_GOAL} times", backlog.seconds <= _BACKLOG_GOAL * least

    work = "tips of the development branch that fail the checks"
    failing = at_once.failing_tips + backlog.failing_tips
    yield work, "", f"{failing} of {at_once.tips + backlog.tips}", "0", not failing
    tasks = backlogs.seeded(_AT_ONCE, seed, reworks=len(backlogs.Trouble))
    unchecked = _trial(folder, tasks, slots=_SLOTS, seconds=seconds.times(_UNCHECKED_SCALE), checked=False)
    yield f"{work}, on a board without checks", "", f"{unchecked.failing_tips} of {unchecked.tips}", "", None


def _trial(folder, tasks, **options):
    folder = Path(tempfile.mkdtemp(dir=folder))
    ws = Clone.init(folder / "ws")
    with servers.mustered(ws.path):
        return trials.play(ws, folder, tasks, **options)


def _found(outcome, least):
    runs = f"{outcome.builds} runs of Dev and {outcome.reviews} of Lead"
    return f"{outcome.seconds:.1f} s: {outcome.seconds / least:.2f} times the bound of {least:.1f} s; {runs}"
