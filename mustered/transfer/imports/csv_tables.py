"""CSV files as people save them: any common separator, title rows, empty rows, and columns that repeat."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice

from mustered.model import input_limits
from mustered.model.boards import column_key
from mustered.model.errors import Invalid
from mustered.model.frozen import frozen
from mustered.transfer.exports.spreadsheet import as_typed
from mustered.transfer.imports.source_records import Note

Names = Mapping[str, Sequence[str]]
"""The headings that mean each field, the best first."""

_IDS = ("id", "number", "parent", "blocked_by", "blocks", "related", "duplicate_of")
_SEPARATORS = ",;\t|"
_ROWS_ABOVE_HEADINGS = 30
# StringIO would hold a second copy of the file, at four bytes a character.
_LINE = re.compile(r"([^\r\n]*)(?:\r\n?|\n|\Z)")
_END = "\U0010fffd"

csv.field_size_limit(input_limits.IMPORT_BYTES)


@frozen
class Row:
    line: int
    fields: dict[str, list[str]]
    others: dict[str, list[str]]
    """By their heading."""

    def all(self, field: str) -> list[str]:
        return self.fields.get(field, [])

    def one(self, field: str) -> str:
        return next(iter(self.all(field)), "")


def read(text: str, names: Names, unread: list[Note]) -> list[Row]:
    separator, start = _find_headings(text, names)
    rows: list[Row] = []
    headings: list[str] = []
    meanings: list[str | None] = []
    for line, cells in islice(_rows(text, separator), start, None):
        # Exports that come in pages are pasted together, each with headings of its own.
        if not headings or (len(cells) > 1 and _start(cells) == _start(headings)):
            headings, meanings = cells, _meanings(cells, names)
        elif any(cells[len(headings) :]):
            unread.append(Note(f"line {line}", f"it has more cells than headings; is a “{separator}” left unquoted?"))
        elif any(cells):
            rows.append(row := Row(line, {meaning: [] for meaning in meanings if meaning}, {}))
            for n, (heading, meaning, cell) in enumerate(zip(headings, meanings, cells, strict=False), start=1):
                if cell:
                    values = row.fields if meaning else row.others
                    values.setdefault(meaning or heading or f"column {n}", []).append(_plain(cell, meaning))
    return rows


def _start(cells: Sequence[str]) -> list[str]:
    """What all pages' headings share, with or without a BOM."""
    return [column_key(cell[:100]) for cell in cells[:2]]


def _plain(cell: str, meaning: str | None) -> str:
    """Where a column of numbers has gaps, pandas and the like write the id 12 as 12.0."""
    return cell.removesuffix(".0") if meaning in _IDS and cell[:-2].isdigit() else as_typed(cell)


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """The reader's strict mode also refuses a space after a quote, so a last line shows a quote that never closes."""
    lines = (f"{match[1]}\n" for match in _LINE.finditer(text))
    reader = csv.reader(chain(lines, [_END]), delimiter=separator, skipinitialspace=True)
    line = 1
    for cells in reader:
        if cells == [_END]:
            return
        if cells and cells[-1].endswith(_END):
            raise Invalid(f"line {line} opens a quote that is never closed")
        yield line, [cell.strip() for cell in cells]
        line = reader.line_num + 1


def _find_headings(text: str, names: Names) -> tuple[str, int]:
    """The separator and the row under which the most columns are known."""
    found = []
    for separator in _SEPARATORS:
        with suppress(Invalid):
            for n, (_, cells) in enumerate(islice(_rows(text, separator), _ROWS_ABOVE_HEADINGS)):
                if "title" in (known := set(_meanings(cells, names)) - {None}):
                    found.append((len(known), len(cells), -n, separator, _start(cells)))
    if not found:
        first = text.strip().partition("\n")[0].strip()[:100]
        raise Invalid(f"no column is headed {' or '.join(names['title'][:3])}; the file starts with “{first}”")
    best = max(found, key=lambda each: each[:3])
    # A later page may have more columns than the first.
    return best[3], min(-each[2] for each in found if each == best or (each[1] > 1 and each[3:] == best[3:]))


def _meanings(headings: Sequence[str], names: Names) -> list[str | None]:
    keys = [column_key(heading) for heading in headings]
    chosen: dict[str, str] = {}
    for field, spellings in names.items():
        if key := next((key for key in map(column_key, spellings) if key in keys and key not in chosen), None):
            chosen[key] = field
    return [chosen.get(key) for key in keys]
