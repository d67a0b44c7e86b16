"""The kinds of import. Each is the module of its name in this package, loaded when it is used.

A kind has `read(source: Source) -> Batch`, which runs before the transaction starts and may use the network.
It may also have an `apply` of its own, with the arguments of `applying.apply`.
"""

import math
from collections.abc import Mapping
from dataclasses import field
from enum import StrEnum
from importlib import import_module
from types import ModuleType
from typing import Literal

from mustered.model import input_limits
from mustered.model.errors import Invalid, suggest
from mustered.model.frozen import frozen
from mustered.registry.uploads import Spool
from mustered.store.progress import Progress, unwatched
from mustered.store.session import Session


class DateOrder(StrEnum):
    DAY_FIRST = "day-first"
    MONTH_FIRST = "month-first"


@frozen
class Source:
    session: Session
    name: str
    """The name of a file or folder, or an address. It is never opened as a path."""
    data: bytes = b""
    """The file. A folder comes as a zip."""
    token: str | None = None
    dates: DateOrder | None = None
    progress: Progress = unwatched
    spool: Spool | None = None
    """The file, in place of `data`, for a kind that streams."""
    dry_run: bool = False


@frozen
class Kind:
    name: str
    title: str
    wants: str
    """What to give as the source."""
    form: Literal["file", "folder", "address"] = "file"
    brings_boards: bool = False
    streams: bool = False
    """It reads its file piece by piece, so that may be of any size."""

    @property
    def limit(self) -> float:
        return math.inf if self.streams else input_limits.IMPORT_BYTES

    def load(self) -> ModuleType:
        return import_module(f"{__package__}.sources.{self.name}")


@frozen
class Choices:
    """What a person decided. Later imports of the same source remember it."""

    columns: Mapping[str, str] = field(default_factory=dict)
    """A column for a status."""
    people: Mapping[str, str] = field(default_factory=dict)
    """A member's handle for a name, login or email."""


KINDS = {
    kind.name: kind
    for kind in (
        Kind("backlog", "Backlog.md", "the project's backlog folder; an upload is a zip of it", "folder"),
        Kind("beads", "Beads", "the issues.jsonl that Beads exports"),
        Kind("github", "GitHub Issues", "the repository, as OWNER/NAME", "address"),
        Kind("jira", "Jira", "the CSV export with all fields"),
        Kind("linear", "Linear", "the CSV export"),
        Kind("trello", "Trello", "the board's JSON export"),
        Kind("csv", "Spreadsheet", "a CSV file with a Title column"),
        Kind("mustered", "Mustered", "the JSON export of another workspace", brings_boards=True, streams=True),
    )
}


def named(name: str) -> Kind:
    if kind := KINDS.get(name.strip().lower()):
        return kind
    raise Invalid(f"“{name}” is not a kind of import", hint=suggest(name, KINDS))


def check_size(size: int) -> None:
    if size > input_limits.IMPORT_BYTES:
        limit = input_limits.in_words(input_limits.IMPORT_BYTES)
        raise Invalid(f"the source is larger than the limit of {limit}", hint="export it in parts, and import each")
