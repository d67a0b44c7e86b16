"""The commands that a board's code must pass, and what running them showed."""

from enum import StrEnum

from mustered.model.frozen import frozen


class Result(StrEnum):
    PASSED = "passed"
    FLAKY = "flaky"
    """It failed, and then passed on the same tree. That counts as a pass."""
    FAILED = "failed"
    STOPPED = "stopped"
    """It ran past the board's time for checks. That counts as a failure."""

    @property
    def is_pass(self) -> bool:
        return self in (Result.PASSED, Result.FLAKY)


@frozen
class CommandResult:
    command: str
    result: Result
    seconds: float
    log: str = ""
    """The useful part of what a failed try printed, with secrets masked."""


@frozen
class CheckReport:
    """One tree, put through a board's set-up and checks."""

    tree: str
    finished: str
    setup: CommandResult | None = None
    results: tuple[CommandResult, ...] = ()
    """In the board's order, up to the first that failed. None where the set-up failed."""
    sandboxed: bool = True

    @property
    def commands(self) -> tuple[CommandResult, ...]:
        return (self.setup, *self.results) if self.setup else self.results

    @property
    def failure(self) -> CommandResult | None:
        return next((each for each in self.commands if not each.result.is_pass), None)


@frozen
class FileChange:
    """A file before and after. Where it is new or deleted, that side's path and text are empty."""

    old_path: str
    new_path: str
    old: str
    new: str

    @property
    def path(self) -> str:
        return self.new_path or self.old_path


@frozen
class ReviewWarning:
    """A change removes tests, or alters how the checks run."""

    path: str
    text: str
    """It goes on from the path, as "loses 1 test: test_total"."""
