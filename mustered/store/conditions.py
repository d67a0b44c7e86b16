"""Typed filters for the rows of a table, which callers combine with `&`, `|` and `~` in place of writing SQL."""

import json
from collections.abc import Iterable

from mustered.model.frozen import frozen


@frozen
class Condition:
    """A piece of a WHERE clause. Only the module of a table gives one its text. `Condition()` holds for every row."""

    sql: str = "1"
    params: tuple[object, ...] = ()

    def __and__(self, other: "Condition") -> "Condition":
        return Condition(f"({self.sql}) AND ({other.sql})", self.params + other.params)

    def __or__(self, other: "Condition") -> "Condition":
        return Condition(f"({self.sql}) OR ({other.sql})", self.params + other.params)

    def __invert__(self) -> "Condition":
        return Condition(f"({self.sql}) IS NOT 1", self.params)


NOTHING = Condition("0")


def having(**wanted: object) -> Condition:
    """Each keyword names a column, with its value or a tuple of those it may have. An empty tuple allows any."""
    choices = {column: value if isinstance(value, tuple) else (value,) for column, value in wanted.items()}
    clauses = (
        f"{column} = ?" if len(values) == 1 else f"{column} IN ({', '.join('?' * len(values))})"
        for column, values in choices.items()
        if values
    )
    return Condition(" AND ".join(clauses) or "1", sum(choices.values(), ()))


def among(column: str, values: Iterable[str | int]) -> Condition:
    """For any number of values. With none, it holds for no row."""
    return Condition(f"{column} IN (SELECT value FROM json_each(?))", (json.dumps(list(values)),))


def blank(column: str) -> Condition:
    return Condition(f"{column} IS NULL")


def filled(column: str) -> Condition:
    return Condition(f"{column} IS NOT NULL")
