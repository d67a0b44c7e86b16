"""The dependency graph: the order of an issue's tasks, and cycles."""

import heapq
from collections import deque

from mustered.model.items import Item, LinkKind
from mustered.rules.board_queries import View, children, linked


def in_dependency_order(view: View, tasks: list[Item]) -> list[Item]:
    """Blockers first, otherwise by number. Tasks caught in a cycle come last."""
    ordered = sorted(tasks, key=lambda task: (task.name.number, task.path))
    place = {task.id: n for n, task in enumerate(ordered)}
    waits = [{place[b.id] for b in linked(view, t, LinkKind.BLOCKED_BY) if b.id in place} for t in ordered]
    frees: dict[int, list[int]] = {}
    for n, blockers in enumerate(waits):
        for blocker in blockers:
            frees.setdefault(blocker, []).append(n)
    free = [n for n, blockers in enumerate(waits) if not blockers]
    result = []
    while free:
        n = heapq.heappop(free)
        result.append(ordered[n])
        for later in frees.get(n, []):
            waits[later].discard(n)
            if not waits[later]:
                heapq.heappush(free, later)
    return result + [task for task, blockers in zip(ordered, waits, strict=True) if blockers]


def cycle_through(view: View, item: Item, *, only_open: bool = False) -> list[Item] | None:
    """The shortest chain of waiting that leads from an item back to itself. An issue waits on its tasks."""
    came_from: dict[str, Item] = {}
    frontier = deque([item])
    while frontier:
        current = frontier.popleft()
        for following in linked(view, current, LinkKind.BLOCKED_BY) + children(view, current):
            if following.id == item.id:
                path = [current, item]
                while path[0].id != item.id:
                    path.insert(0, came_from[path[0].id])
                return path
            if following.id not in came_from and (following.is_open or not only_open):
                came_from[following.id] = current
                frontier.append(following)
    return None


def describe_cycle(cycle: list[Item]) -> str:
    return " → ".join(item.ref for item in cycle)
