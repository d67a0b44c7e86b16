"""The kinds of import. Each has a module in `sources/`, which is loaded when it is used."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Literal, Protocol

from mustered.model import input_limits
from mustered.model.errors import Invalid, suggest
from mustered.model.frozen import frozen
from mustered.store.progress import Progress
from mustered.store.transaction import Transaction
from mustered.transfer.imports.import_inputs import Choices, Source
from mustered.transfer.imports.source_records import Batch, Tally


class WholeBoards(Protocol):
    """What a kind reads that has no use for records, and writes its files by itself."""

    def apply(self, tx: Transaction, board: str | None, choices: Choices, progress: Progress) -> Tally: ...


class Reader(Protocol):
    def read(self, source: Source) -> Batch | WholeBoards:
        """It runs before the transaction starts, and may use the network."""


@frozen
class Kind:
    name: str
    title: str
    load: Callable[[], Reader]
    wants: str
    """What to give as the source."""
    form: Literal["file", "folder", "address"] = "file"
    pack: Callable[[Path], bytes] | None = None
    """Makes a zip of a folder."""
    brings_boards: bool = False
    streams: bool = False
    """It reads its file piece by piece, so that may be of any size."""

    @property
    def limit(self) -> float:
        return math.inf if self.streams else input_limits.IMPORT_BYTES


def _backlog() -> Reader:
    from mustered.transfer.imports.sources import backlog

    return backlog


def _beads() -> Reader:
    from mustered.transfer.imports.sources import beads

    return beads


def _github() -> Reader:
    from mustered.transfer.imports.sources import github

    return github


def _jira() -> Reader:
    from mustered.transfer.imports.sources import jira

    return jira


def _linear() -> Reader:
    from mustered.transfer.imports.sources import linear

    return linear


def _trello() -> Reader:
    from mustered.transfer.imports.sources import trello

    return trello


def _csv() -> Reader:
    from mustered.transfer.imports.sources import csv

    return csv


def _mustered() -> Reader:
    from mustered.transfer.imports.sources import mustered

    return mustered


def _pack_backlog(folder: Path) -> bytes:
    from mustered.transfer.imports.sources import backlog_folder

    return backlog_folder.pack(folder)


KINDS = {
    kind.name: kind
    for kind in (
        Kind(
            "backlog",
            "Backlog.md",
            _backlog,
            "the project's backlog folder; an upload is a zip of it",
            "folder",
            _pack_backlog,
        ),
        Kind("beads", "Beads", _beads, "the issues.jsonl that Beads exports"),
        Kind("github", "GitHub Issues", _github, "the repository, as OWNER/NAME", "address"),
        Kind("jira", "Jira", _jira, "the CSV export with all fields"),
        Kind("linear", "Linear", _linear, "the CSV export"),
        Kind("trello", "Trello", _trello, "the board's JSON export"),
        Kind("csv", "Spreadsheet", _csv, "a CSV file with a Title column"),
        Kind(
            "mustered", "Mustered", _mustered, "the JSON export of another workspace", brings_boards=True, streams=True
        ),
    )
}


def named(name: str) -> Kind:
    if kind := KINDS.get(name.strip().lower()):
        return kind
    raise Invalid(f"“{name}” is not a kind of import", hint=suggest(name, KINDS))
