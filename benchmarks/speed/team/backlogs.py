"""Seeded backlogs, and the least time in which any scheduler could finish one."""

from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import cycle, islice, product
from random import Random

_MOST_BLOCKERS = 2
_REACH = 30
"""A task's blockers are among this many tasks before it."""


class Trouble(Enum):
    """Each costs one rework, in whatever order the tasks are done."""

    FAILS = auto()
    """The first try fails the checks."""
    CONFLICTS = auto()
    """Two tasks write the same file. If one starts after the other has landed, it fails the checks instead."""
    CLASHES = auto()
    """Two tasks take the same port, each in its own file. They pass alone, and fail together."""


@dataclass(frozen=True)
class Task:
    number: int
    blockers: tuple[int, ...] = ()
    trouble: Trouble | None = None
    pair: tuple[int, ...] = ()
    """The two tasks that share its trouble."""


@dataclass(frozen=True)
class Seconds:
    build: float = 10
    review: float = 3
    check: float = 1
    rework: float = 5

    def times(self, scale):
        return Seconds(*(scale * seconds for seconds in vars(self).values()))


def independent(count):
    return [Task(number) for number in range(count)]


def seeded(count, seed, *, reworks=None):
    """A tenth need rework, unless told. A pair has the same blockers, so it is ready at the same moment."""
    random, tasks = Random(seed), []
    for number in range(count):
        earlier = range(max(number - _REACH, 0), number)
        blockers = random.sample(earlier, min(random.randint(0, _MOST_BLOCKERS), len(earlier)))
        tasks.append(Task(number, tuple(sorted(blockers))))
    places = random.sample(range(0, count - 1, 2), count // 10 if reworks is None else reworks)
    for first, trouble in zip(places, islice(cycle(Trouble), len(places)), strict=True):
        if trouble is Trouble.FAILS:
            tasks[first] = replace(tasks[first], trouble=trouble)
        else:
            for number in (pair := (first, first + 1)):
                tasks[number] = Task(number, tasks[first].blockers, trouble, pair)
    return tasks


def reworks(tasks):
    return len({task.pair or task.number for task in tasks if task.trouble})


def least_seconds(tasks, slots, seconds):
    """The larger of two bounds: all the runs' work spread evenly over the slots, and the longest chain of blockers.

    Only what no order avoids is counted. So there is one review a task and no check at the merge, and the rework of
    a pair falls to whichever of the two leaves the shorter chain."""
    work = len(tasks) * (seconds.build + seconds.review) + reworks(tasks) * seconds.rework
    pairs = {task.pair for task in tasks if task.pair}
    return max(work / slots, min(_longest_chain(tasks, seconds, reworked) for reworked in product(*pairs)))


def _longest_chain(tasks, seconds, reworked):
    ends = {}
    for task in tasks:
        own = seconds.build + seconds.check + seconds.review + seconds.rework * (task.number in reworked)
        again = seconds.rework + seconds.check if task.trouble is Trouble.FAILS else 0
        ends[task.number] = max((ends[blocker] for blocker in task.blockers), default=0) + own + again
    return max(ends.values())
