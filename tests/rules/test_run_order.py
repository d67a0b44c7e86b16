"""Properties of the queue's order, on random graphs and streams of work."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from random import Random

import pytest

from mustered.model.boards import Stage
from mustered.model.items import Item, Priority
from mustered.model.names import ItemName
from mustered.model.runs import Run, RunStatus
from mustered.model.times import instant
from mustered.rules.board_queries import urgency
from mustered.rules.run_order import MOST_OVERTAKES, PATIENCE, Weight, ordered, weights

START = datetime(2026, 1, 1, tzinfo=UTC)
SEEDS = range(20)


class Graph:
    """The part of a view that the order asks. Items are numbered, and `blockers` has each one's."""

    def __init__(self, blockers, priorities=None):
        self.items = [
            Item(
                ItemName("WEB", n, "", f"i{n}"),
                "",
                "WEB",
                "",
                "todo",
                Stage.QUEUED,
                priority=priorities and priorities[n],
            )
            for n in range(len(blockers))
        ]
        self.behind = [[] for _ in blockers]
        for n, its in enumerate(blockers):
            for blocker in its:
                self.behind[blocker].append(n)

    def linking(self, item, _kind):
        return [self.items[n] for n in self.behind[item.name.number]]

    def paths(self, n):
        return [[n], *([n, *path] for other in self.behind[n] for path in self.paths(other))]


def queued(item_id, at=START, agent="dev"):
    return Run(item_id, RunStatus.QUEUED, agent, agent, item_id, "", (), instant(at), instant(at), "")


@pytest.mark.parametrize("seed", SEEDS)
def test_weights_are_what_walking_every_path_gives_and_order_the_queue(seed):
    random = Random(seed)
    priorities = random.choices([None, *Priority], [9, 1, 1, 1, 3], k=20)
    graph = Graph([random.sample(range(n), min(n, random.randrange(3))) for n in range(20)], priorities)
    found = weights(graph, random.sample(graph.items, 20))
    for n, item in enumerate(graph.items):
        paths = graph.paths(n)
        reached = {path[-1] for path in paths}
        most_urgent = max(urgency(priorities[each]) for each in reached)
        assert found[item.id] == Weight(most_urgent, max(map(len, paths)) - 1, len(reached) - 1)
    waiting = [queued(item.id) for item in graph.items]
    keys = [(*vars(found[run.id]).values(), -waiting.index(run)) for run in ordered(waiting, found, {}, START)]
    assert len(keys) == 20
    assert all(earlier > later for earlier, later in pairwise(keys))


def test_a_cycle_ends_and_a_long_chain_needs_no_deep_stack():
    graph = Graph([[(n - 1) % 3000] for n in range(3000)])
    assert weights(graph, graph.items[:1])["i0"] == Weight(urgency(None), 2999, 2999)


def test_a_chat_goes_before_urgent_work():
    chat = replace(queued("", START + timedelta(seconds=1)), errand="chat a")
    assert ordered([queued("a"), chat], {"a": Weight(urgency(Priority.URGENT))}, {}, START)[0] == chat


@pytest.mark.parametrize("seed", SEEDS)
def test_nothing_starves_and_urgent_work_keeps_most_starts(seed):
    """There is room for one run, and urgent work for dev comes as fast as it is done."""
    random, step = Random(seed), timedelta(minutes=10)
    old = [queued(f"old{n}", agent=random.choice(("dev", "qa"))) for n in range(6)]
    waiting, latest, order = list(old), {"dev": [], "qa": []}, []
    weight_of = {run.id: Weight(urgency(Priority.LOW), random.randrange(3)) for run in old}
    for n in range(1, (PATIENCE // step + MOST_OVERTAKES + 1) * (len(old) + 1)):
        now = START + n * step
        for new in (f"new{n}.{k}" for k in range(random.randint(1, 2))):
            waiting.append(queued(new, now))
            weight_of[new] = Weight(urgency(Priority.URGENT), random.randrange(3))
        waiting.remove(run := ordered(waiting, weight_of, latest, now)[0])
        latest[run.agent_id] = [replace(run, started=instant(now)), *latest[run.agent_id]][:MOST_OVERTAKES]
        order.append(run)
    assert set(old) <= set(order)
    assert not set(old) & set(order[: PATIENCE // step - 1])
    devs = [n for n, run in enumerate(run for run in order if run.agent == "dev") if run in old]
    assert all(later - earlier > MOST_OVERTAKES for earlier, later in pairwise(devs))
