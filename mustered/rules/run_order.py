"""The order in which waiting runs start: urgent work, then what unblocks most, and nothing starves."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta

from mustered.model.frozen import frozen
from mustered.model.items import Item, LinkKind
from mustered.model.runs import Run
from mustered.model.times import instant
from mustered.rules.board_queries import View, effective_priority, parent_of, urgency

PATIENCE = timedelta(hours=1)
MOST_OVERTAKES = 3
"""How many later runs in a row may start ahead of one that has run out of patience."""


@frozen
class Weight:
    """What depends on an item."""

    urgency: int = urgency(None)
    """Its own, or that of the most urgent item that waits behind it."""
    chain: int = 0
    """The length of the longest chain of items that wait behind it."""
    behind: int = 0
    """How many items wait behind it, directly or not."""


def weights(view: View, items: Iterable[Item]) -> dict[str, Weight]:
    """By id, also for everything behind these items. Each is looked at once, and a cycle is cut where it closes."""
    found: dict[str, Weight] = {}
    bit: dict[str, int] = {}
    reach: dict[str, int] = {}
    """The bits of an item and of all that wait behind it."""
    stack: list[tuple[Item, list[Item] | None]] = [(item, None) for item in items]
    while stack:
        item, waiting = stack.pop()
        if waiting is not None:
            known = [other.id for other in waiting if other.id in found]
            reach[item.id] = 1 << bit[item.id]
            for other_id in known:
                reach[item.id] |= reach[other_id]
            found[item.id] = Weight(
                max([urgency(effective_priority(view, item)), *(found[other].urgency for other in known)]),
                max((found[other].chain + 1 for other in known), default=0),
                reach[item.id].bit_count() - 1,
            )
        elif item.id not in bit:
            bit[item.id], waiting = len(bit), list(_waiting_for(view, item))
            stack += [(item, waiting), *((other, None) for other in waiting)]
    return found


def _waiting_for(view: View, item: Item) -> Iterator[Item]:
    """What waits for an issue waits for each of its tasks."""
    for blocker in filter(None, (item, parent_of(view, item))):
        yield from (other for other in view.linking(blocker, LinkKind.BLOCKED_BY) if other.is_open)


def ordered(
    waiting: Sequence[Run],
    weight_of: Mapping[str, Weight],
    latest: Mapping[str, Sequence[Run]],
    now: datetime,
    can_start: Callable[[Run], bool] = lambda _: True,
) -> list[Run]:
    """`waiting` has the longest waiting first, and equals stay in that order. `weight_of` is by item.
    `latest` has the last `MOST_OVERTAKES` runs that each agent started, newest first.
    A turn is owed only to a run that `can_start`, or one that waits for days would keep it from the others."""
    long_ago = instant(now - PATIENCE)

    def rank(run: Run) -> tuple[int, ...]:
        weight = weight_of.get(run.item_id) or Weight()
        return run.is_chat, weight.urgency, bool(run.resumes), weight.chain, weight.behind

    def first(among: Iterable[Run], agent_id: str) -> Run | None:
        return next((run for run in among if run.agent_id == agent_id and can_start(run)), None)

    ranked, overdue = sorted(waiting, key=rank, reverse=True), [run for run in waiting if run.queued <= long_ago]
    owed = set()
    for agent_id in {run.agent_id for run in overdue}:
        if not (oldest := first(overdue, agent_id)):
            continue
        started = latest.get(agent_id, ())
        if sum(other.queued > oldest.queued for other in started) >= MOST_OVERTAKES:
            owed.add(oldest.id)
        elif all((other.started or "") <= long_ago for other in started):
            owed.add((first(ranked, agent_id) or oldest).id)  # Other agents' work has taken all the room.
    return sorted(ranked, key=lambda run: (run.goes_first, run.id in owed or run.is_chat), reverse=True)
