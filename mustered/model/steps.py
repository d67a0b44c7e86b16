"""A step is one row of a transcript as people read it: a call with its result, or something that was said."""

from enum import StrEnum

from mustered.model.frozen import frozen


class StepKind(StrEnum):
    BRIEFING = "briefing"
    MESSAGE = "message"
    STEERING = "steering"
    NOTE = "note"
    OUTPUT = "output"
    READ = "read"
    SEARCH = "search"
    EDIT = "edit"
    COMMAND = "command"
    BROWSER = "browser"
    BOARD = "board"
    REPOSITORY = "repository"
    TOOL = "tool"


class Outcome(StrEnum):
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    UNKNOWN = "unknown"
    """The run ended first, or nothing says which result was this call's."""


class PartKind(StrEnum):
    TEXT = "text"
    MARKDOWN = "markdown"
    COMMAND = "command"
    DIFF = "diff"


@frozen
class Step:
    number: int
    """That of its first line in the transcript."""
    time: str
    kind: StepKind
    title: str
    """One line, as “Edited README.md +2” or “pytest, exit 1”. The next five fields are its pieces."""
    verb: str = ""
    subject: str = ""
    added: int = 0
    removed: int = 0
    remark: str = ""
    outcome: Outcome | None = None
    """None where it is no call."""
    seconds: float | None = None
    text: str = ""
    """All that was said, unless it is a call or the briefing."""
    pictures: int = 0


@frozen
class Part:
    """A piece of what a step unfolds to."""

    kind: PartKind
    label: str
    """Of a diff, the file's path."""
    text: str


@frozen
class Edit:
    """What a call did to one file."""

    path: str
    patch: str
    """The hunks of a unified diff."""
    added: int
    removed: int

    @classmethod
    def of(cls, path: str, patch: str) -> "Edit":
        marks = [line[:1] for line in patch.split("\n")]
        return cls(path, patch, marks.count("+"), marks.count("-"))


@frozen
class ChangedFile:
    """The sum of a run's edits to it."""

    path: str
    added: int
    removed: int


def line_counts(added: int, removed: int) -> str:
    return " ".join([f"+{added:,}"] * bool(added) + [f"\N{MINUS SIGN}{removed:,}"] * bool(removed))


def duration(seconds: float) -> str:
    """As “8s”, “2m 05s” or “1h 02m”."""
    minutes, rest = divmod(max(int(seconds), 0), 60)
    if minutes >= 60:
        return f"{minutes // 60}h {minutes % 60:02}m"
    return f"{minutes}m {rest:02}s" if minutes else f"{rest}s"
