"""The range of every number that someone can give, on any door or in a file."""

import re

from mustered.model.errors import Invalid
from mustered.model.frozen import frozen

_INT32 = 2**31 - 1


@frozen
class Range:
    noun: str
    least: float
    most: int
    whole: bool = True

    @property
    def in_words(self) -> str:
        return f"a {'whole ' * self.whole}number from {self.least:,} to {self.most:,}"

    def holds(self, number: float) -> bool:
        return self.least <= number <= self.most and not (self.whole and number % 1)

    def written(self, text: str) -> int | None:
        """The whole number that a file gives, or None where it gives anything else or one outside the range."""
        return int(text) if re.fullmatch("[0-9]{1,13}", text) and self.holds(int(text)) else None

    def refusal(self, given: object) -> Invalid:
        return Invalid(f"“{given}” is not {self.noun}", hint=f"give {self.in_words}")


FORMAT = Range("a format", 0, 9_999_999)
ARGUMENTS = {
    "after": Range("a line of a transcript", 0, _INT32),
    "comments": Range("a number of comments", 0, _INT32),
    "depth": Range("a depth", 0, _INT32),
    "fallback": Range("a fallback's number", 1, 9),
    "iterations": Range("a number of iterations", 1, 12),
    "limit": Range("a limit", 0, _INT32),
    "line": Range("a line", 0, _INT32),
    "number": Range("a pull request's number", 0, _INT32),
    "parallel": Range("a number of runs at once", 1, 64),
    "port": Range("a port in the sandbox", 1024, 65535),
    "quiet_period": Range("a quiet period in seconds", 0, 9_999_999),
    "rounds": Range("a number of rounds", 1, 20),
    "run_command.timeout": Range("a timeout in seconds", 0.001, 1800, whole=False),
    "set_checks.minutes": Range("a time limit in minutes", 1, 24 * 60),
    "start": Range("a place in the text", 0, _INT32),
    "step": Range("a step's number", 1, _INT32),
    "start_line": Range("a line", 0, _INT32),
    "steps": Range("a step limit", 1, 10_000),
    **dict.fromkeys(("up_to", "read_notices.only"), Range("a notice's id", 0, 2**63 - 1)),
    "wait_for_work.timeout": Range("a timeout in seconds", 0, _INT32, whole=False),
    "width": Range("a width", 200, 2000),
    "wip_limit": Range("a WIP limit", 0, 99_999),
}
"""By an argument's name, which follows its action's where two actions differ. A file's key of that name shares it."""


def of_argument(action: str, name: str) -> Range | None:
    return ARGUMENTS.get(name) or ARGUMENTS.get(f"{action}.{name}")


def of_limit(name: str) -> Range:
    """For a field of `Limits`. A cap of 0 holds all work, but 0 minutes would start each run only to stop it."""
    least = 1 if name in ("concurrent_checks", "preview_idle_minutes", "run_minutes", "failures_in_a_row") else 0
    most = 7 * 24 * 60 if name.endswith("_minutes") else 10**12
    return Range(f"a value for {name}", least, most, whole=not name.endswith("dollars"))
