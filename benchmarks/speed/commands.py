"""Wall time and peak memory of CLI commands, each in a process of its own."""

import statistics
import sys
from dataclasses import dataclass

from benchmarks.speed.boards import CACHE, MUSTERED, RARE_WORDS, items, run

# The program itself: npm's wrapper would add the start of Node to each command.
BACKLOG = str(next(CACHE.glob("node_modules/backlog.md-*/backlog"), None))
COMMANDS = {
    "list": ("list", "task list --plain --limit 50"),
    "show": ("show 432", "task view 432 --plain"),
    "search": (f"search {RARE_WORDS[0]}", f"search {RARE_WORDS[0]} --plain --limit 20"),
    "create": ("new Another --assignee ana", "task create Another --assignee ana"),
    "change status": ("move {number} done", "task edit {number} --status Done"),
}
WRITES = ("create", "change status")
_OPEN = [item.number for item in items(1000) if item.status == "todo" and not item.blocker]
# A child's peak memory counts that of the process it was forked from, so a small one starts it.
_LAUNCHER = """
import os, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(f"\\n{time.perf_counter() - began} {usage.ru_maxrss / (1024 ** 2 if sys.platform == 'darwin' else 1024)}")
sys.exit(bool(status))
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    mebibytes: float


def once(folder, *command):
    *printed, figures = run(sys.executable, "-S", "-c", _LAUNCHER, *command, cwd=folder).splitlines()
    assert any(printed), f"{command} printed nothing"
    return Cost(*map(float, figures.split()))


def measure(program, folders, rounds):
    """The median time and the highest peak, by board and command. The first round only warms up.

    The boards take turns, so that a slow moment of the machine hits them all."""
    costs = {(board, name): [] for name in COMMANDS for board in folders}
    for number in _OPEN[: rounds + 1]:
        for (board, name), found in costs.items():
            line, before = COMMANDS[name][program != MUSTERED].format(number=number), _head(folders[board])
            found.append(once(folders[board], program, *line.split()))
            assert (_head(folders[board]) != before) == (name in WRITES), f"{line} must commit if it writes"
    return {
        key: Cost(statistics.median(cost.seconds for cost in found[1:]), max(cost.mebibytes for cost in found[1:]))
        for key, found in costs.items()
    }


def _head(folder):
    return run("git", "-C", folder, "rev-parse", "HEAD")
