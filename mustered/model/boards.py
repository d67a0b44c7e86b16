"""Boards and their columns."""

import re
from enum import StrEnum

from mustered.model.errors import Invalid, suggest
from mustered.model.frozen import frozen


class Stage(StrEnum):
    """What a column means to the rules, whatever it is called."""

    BACKLOG = "backlog"
    QUEUED = "queued"
    WORKING = "working"
    DONE = "done"
    UNKNOWN = "unknown"


class Meaning(StrEnum):
    """What a column other than the last is for."""

    BACKLOG = "backlog"
    WORKING = "working"
    START = "start"
    """New items go here."""
    QUEUED = "queued"


_MEANINGS = {
    "backlog": Meaning.BACKLOG,
    "todo": Meaning.START,
    **dict.fromkeys(("inprogress", "doing", "wip", "working"), Meaning.WORKING),
    **dict.fromkeys(("review", "done"), Meaning.QUEUED),
}
"""Of the standard ids and names."""
_STAGES = {Meaning.BACKLOG: Stage.BACKLOG, Meaning.WORKING: Stage.WORKING}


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
    means: Meaning | None = None
    """Given where its id and name would suggest another meaning, as after some renames."""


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
    plan_first: bool = False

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
        return self.working if _MEANINGS.get(key) is Meaning.WORKING else None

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
        return _STAGES.get(self.meaning(column), Stage.QUEUED)

    def meaning(self, column: Column) -> Meaning:
        """A standard column that has another one's name keeps the meaning of its id."""
        if column.means:
            return Meaning(column.means)
        by_id, by_name = (_MEANINGS.get(column_key(text)) for text in (column.id, column.name))
        if by_id and (by_name is by_id or any(_MEANINGS.get(column_key(c.id)) is by_name for c in self.columns)):
            return by_id
        return next((meaning for meaning in Meaning if meaning in (by_id, by_name)), Meaning.QUEUED)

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
        todo = [c for c in queued if self.meaning(c) is Meaning.START]
        return (todo or queued or self.columns)[0]
