"""Putting commits in order, and giving each a time that agrees with that order."""

import heapq
from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence

from mustered.insights.ledger import Commit


def in_order(commits: Mapping[str, Commit], head: str) -> list[Commit]:
    """Parents before children, and otherwise by time: alike in every clone."""
    children: Counter[str] = Counter()
    waiting = [head]
    while waiting:
        for parent in commits[waiting.pop()].parents:
            children[parent] += 1
            waiting += [parent] if children[parent] == 1 else []
    found, ready = [], [(0, head)]
    while ready:
        found.append(commit := commits[heapq.heappop(ready)[1]])
        for parent in commit.parents:
            children[parent] -= 1
            if not children[parent]:
                heapq.heappush(ready, (-commits[parent].time, parent))
    return found[::-1]


def believable(times: Sequence[int], horizon: int) -> list[int]:
    """The most times that agree with their order stay. Each other one moves to its nearest neighbour among those.

    So one wrong clock, early or late, misdates only its own commits.
    """
    trusted = _longest_rise(times, horizon)
    ceilings, ceiling = [], horizon
    for n in reversed(range(len(times))):
        ceilings.append(ceiling := times[n] if n in trusted else ceiling)
    found, floor = [], times[min(trusted)] if trusted else horizon
    for time, ceiling in zip(times, reversed(ceilings), strict=True):
        found.append(floor := max(floor, min(time, ceiling)))
    return found


def _longest_rise(times: Sequence[int], horizon: int) -> set[int]:
    ends: list[int] = []
    before: dict[int, int | None] = {}
    for n, time in enumerate(times):
        if 0 < time <= horizon:
            length = bisect_right(ends, time, key=times.__getitem__)
            before[n] = ends[length - 1] if length else None
            ends[length : length + 1] = [n]
    found, last = set(), ends[-1] if ends else None
    while last is not None:
        found.add(last)
        last = before[last]
    return found
