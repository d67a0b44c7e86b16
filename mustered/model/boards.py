"""Boards and their columns."""

import re
from enum import StrEnum

from mustered.model.errors import Invalid, suggest
from mustered.model.frozen import frozen

_WORKING_NAMES = {"inprogress", "doing", "wip", "working"}


class Stage(StrEnum):
    """What a column means to the rules, whatever it is called."""

    BACKLOG = "backlog"
    QUEUED = "queued"
    WORKING = "working"
    DONE = "done"
    UNKNOWN = "unknown"


@frozen
class Column:
    id: str
    name: str
    skill: str | None = None
    handoff: str | None = None
    exempt: tuple[str, ...] = ()
    """Skills whose work agents may close without passing through this hand-off column."""
    wip_limit: int | None = None
    """How many items it should hold at most. Going over is shown, and never refused."""


def column_key(text: str) -> str:
    """`In Progress`, `in-progress` and `in_progress` are one column."""
    return re.sub(r"[\W_]+", "", text.casefold()) or text.strip()


@frozen
class Board:
    key: str
    name: str
    columns: tuple[Column, ...]
    created_by: str | None = None
    description: str = ""
    broken: bool = False

    def find(self, typed: str) -> Column | None:
        """The column that a status means. Ids come first, since items store them."""
        for column in self.columns:
            if column.id == typed:
                return column
        key = column_key(typed)
        for spellings in (
            [column_key(column.name) == key for column in self.columns],
            [column_key(column.id) == key for column in self.columns],
        ):
            if any(spellings):
                return self.columns[spellings.index(True)]
        return self.working if key in _WORKING_NAMES else None

    def column(self, typed: str) -> Column:
        if column := self.find(typed):
            return column
        raise Invalid(f"{self.key} has no column “{typed}”", hint=self.suggest_column(typed))

    def suggest_column(self, typed: str) -> str:
        return suggest(typed, [column.name for column in self.columns])

    def stage(self, column: Column | None) -> Stage:
        if column is None:
            return Stage.UNKNOWN
        if column == self.done:
            return Stage.DONE
        spellings = {column_key(column.id), column_key(column.name)}
        if "backlog" in spellings:
            return Stage.BACKLOG
        return Stage.WORKING if spellings & _WORKING_NAMES else Stage.QUEUED

    @property
    def done(self) -> Column:
        return self.columns[-1]

    @property
    def working(self) -> Column | None:
        return next((column for column in self.columns if self.stage(column) is Stage.WORKING), None)

    @property
    def start(self) -> Column:
        """Where new items go: Todo, else the first column where work waits."""
        queued = [c for c in self.columns if self.stage(c) is Stage.QUEUED and not c.handoff]
        todo = [c for c in queued if "todo" in (column_key(c.id), column_key(c.name))]
        return (todo or queued or self.columns)[0]
