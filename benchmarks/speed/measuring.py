"""The parts of a run. Each yields rows: the work, Backlog.md, Mustered, the goal, and whether it is met."""

import asyncio
import shutil
import statistics
from functools import cache, partial
from operator import attrgetter

from propcache.api import cached_property

from benchmarks.speed import boards, clones, commands, growth, large_diff, load, long_transcript, servers
from benchmarks.speed.boards import MUSTERED, run
from benchmarks.speed.commands import BACKLOG, WRITES
from benchmarks.speed.team import rows

SMALL, LARGE = 10_000, 100_000
_TIMES_FASTER = {"list": 40, "show": 40, "search": 30, "create": 20, "change status": 20}
_ROUNDS = 5
_FLOOR_SECONDS = {"list": 0.042, "show": 0.042, "search": 0.093, "create": 0.133, "change status": 0.133}
"""What throwaway prototypes took, which did little but import the libraries."""


def _time(seconds):
    return f"{seconds:.1f} s" if seconds >= 1 else f"{seconds * 1000:.0f} ms"


def _latency(rounds):
    """The median of the rounds' 95th percentiles, and the words for them."""
    slow, rates = ([*each] for each in zip(*rounds, strict=True))
    found = f"95% within {_spread([1000 * seconds for seconds in slow], 'ms')}, {statistics.median(rates):.0f} a second"
    return statistics.median(slow), found


def _spread(values, unit):
    return f"{statistics.median(values):.0f} {unit} ({min(values):.0f} to {max(values):.0f})"


def _faster(work, theirs, ours, times):
    return (
        work,
        _time(theirs),
        f"{_time(ours)}: {theirs / ours:.1f} times faster",
        f"{times} times",
        theirs / ours >= times,
    )


def _scaled(work, small, large, show=_time, *, judged=True):
    found = f"{show(large)}: {large / small:.2f} times its cost at {SMALL:,}"
    return f"{work}, {LARGE:,} items", "", found, *(("1.5 times", large / small <= 1.5) if judged else ("", None))


class Run:
    def __init__(self, folder, seed, scale):
        self.folder, self.seed, self.scale = folder, seed, scale
        self.first_list = {}
        self.checkout, self.bare = cache(self._checkout), cache(self._bare)

    def _clone(self, source, *options):
        target = self.folder / f"{source.stem}-{len(list(self.folder.iterdir()))}"
        run("git", "clone", *options, source, target)
        run("git", "-C", target, "remote", "remove", "origin")
        return target

    def _checkout(self, count):
        """Its index is built by a first `list`, which is timed."""
        clone = self._clone(boards.mustered(count))
        self.first_list.setdefault(count, []).append(commands.once(clone, MUSTERED, "list").seconds)
        return clone

    def _bare(self, count):
        clone = self._clone(boards.mustered(count), "--bare")
        for index in self.checkout(count).glob(".git/mustered/index-*"):
            shutil.copytree(index, clone / "mustered" / index.name)
        return clone

    @cached_property
    def theirs(self):
        return self._clone(boards.backlog(SMALL))

    def cli(self):
        kinds = {"checkout": self.checkout, "bare": self.bare}
        folders = {(kind, count): make(count) for kind, make in kinds.items() for count in (SMALL, LARGE)}
        for _ in range(2):
            self._checkout(SMALL)
        costs = commands.measure(MUSTERED, folders, rounds=9)
        ours = {(*board, name): cost.seconds for (board, name), cost in costs.items()}
        theirs = {name: cost for (_, name), cost in commands.measure(BACKLOG, {SMALL: self.theirs}, rounds=3).items()}
        for name, times in _TIMES_FASTER.items():
            yield _faster(name, theirs[name].seconds, ours["checkout", SMALL, name], times)
        for name, floor in _FLOOR_SECONDS.items():
            yield (
                f"{name}, against the floor of {_time(floor)}",
                "",
                f"{ours['checkout', SMALL, name] / floor:.1f} times",
                "",
                None,
            )
        peaks = [cost.mebibytes for cost in theirs.values()]
        small, large = (max(c.mebibytes for (board, _), c in costs.items() if board[1] == n) for n in (SMALL, LARGE))
        yield (
            "CLI memory",
            f"{min(peaks):.0f} to {max(peaks):.0f} MiB",
            f"{small:.0f} MiB at most",
            "60 MiB",
            small < 60,
        )
        yield _scaled("CLI memory", small, large, "{:.0f} MiB".format)
        for name in _TIMES_FASTER:
            for kind in ("bare", "checkout") if name in WRITES else ("checkout",):
                work = f"{name} ({kind})" if name in WRITES else name
                judged = kind == "bare" or name not in WRITES
                yield _scaled(work, ours[kind, SMALL, name], ours[kind, LARGE, name], judged=judged)
        first, every = statistics.median(self.first_list[SMALL]), theirs["list"].seconds
        yield "first list in a fresh clone", _time(every), _time(first), "no slower", first <= every
        first = self.first_list[LARGE][0]
        every = commands.once(
            self._clone(boards.backlog(LARGE)), BACKLOG, *commands.COMMANDS["list"][1].split()
        ).seconds
        yield f"first list in a fresh clone, {LARGE:,} items", _time(every), _time(first), "no slower", first <= every

    def browser(self):
        with servers.backlog(self.theirs) as server:
            theirs = servers.board_seconds(server, rounds=3)
        ours = {}
        for count in (SMALL, LARGE):
            with servers.mustered(self.bare(count)) as server:
                ours[count] = servers.board_seconds(server, rounds=7)
        yield _faster("board usable in the browser", theirs, ours[SMALL], 10)
        yield _scaled("board usable in the browser", ours[SMALL], ours[LARGE])

    def transcript(self):
        return long_transcript.measure(self.folder / "transcript")

    def diff(self):
        return large_diff.measure(self.folder / "diff")

    def reads(self):
        with servers.mustered(self.bare(SMALL)) as server:
            loads = {
                f"{door} reads, {load.CLIENTS} clients pausing {load.PAUSE_SECONDS} s": partial(
                    load.reads, server, door
                )
                for door in load.DOORS
            }
            # In turns, so that a slow minute does not fall on one row. The first round warms up.
            rounds = [[asyncio.run(each(seconds=2)) for each in loads.values()] for _ in range(_ROUNDS + 1)]
        for work, *figures in zip(loads, *rounds[1:], strict=True):
            slow, found = _latency(figures)
            yield work, "", found, "25 ms", slow <= 0.025

    def writes(self):
        folder, alone, crowded = self._bare(SMALL), [], []
        load.add_agents(folder)
        with servers.mustered(folder) as server:
            for _ in range(_ROUNDS):
                alone.append(asyncio.run(load.writes(server, seconds=3, agents=0, boards=0)))
                crowded.append(asyncio.run(load.writes(server, seconds=10)))

        def found(rounds):
            return f"{_spread([r.per_second for r in rounds], 'a second')}, {sum(r.failed for r in rounds)} failed"

        work = f"committed writes, {load.CLIENTS} clients"
        yield work, "", found(alone), "", None
        refresh, rate = (statistics.median(map(attrgetter(n), crowded)) for n in ("seconds_to_board", "per_second"))
        yield (
            f"{work}, {load.AGENTS} waiting agents, {load.BOARDS} open boards",
            "",
            f"{found(crowded)}; a board refreshes every {_time(refresh)}",
            "100, none failed",
            rate >= 100 and not any(each.failed for each in crowded),
        )

    def daemon(self):
        with servers.mustered(self.checkout(SMALL)) as server:
            first = asyncio.run(load.commit_to_agent(server, rounds=1, pause=2.0))[0]
            yield "the first run in a fresh clone, which indexes the history", "", _time(first), "", None
            for pace, pause in (("", 2.0), (", in a burst", 0.3)):
                seconds = asyncio.run(load.commit_to_agent(server, rounds=9, pause=pause))
                median = statistics.median(seconds)
                found = f"{_time(median)}, slowest {_time(max(seconds))}"
                yield (
                    f"a hand-made commit to a waiting agent{pace}",
                    "",
                    found,
                    *(("", None) if pace else ("300 ms", median < 0.3)),
                )
        # A new one, since that server has yet to commit the runs' receipts. Some chores come once a minute.
        with servers.mustered(self.checkout(SMALL)) as server:
            servers.idle_share(server, seconds=5)
            share = servers.idle_share(server, seconds=60)
        yield "an idle server", "", f"{share:.2%} of a core", "1%", share < 0.01

    def growth(self):
        grown = growth.mebibytes(self._clone(boards.mustered(SMALL), "--bare"), actions=2_000)
        yield "growth per 10,000 actions, packed", "", f"{grown * 5:.1f} MiB", "", None

    def clones(self):
        return clones.measure(self.folder / "clones")

    def team(self):
        return rows.measure(self.folder, self.seed, self.scale)

    def cost(self):
        from benchmarks.cost import rows  # It imports litellm, which takes seconds.

        return rows.measure(self.folder)
