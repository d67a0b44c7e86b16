"""The rows of a diff that exists only as text, and of quoted code. Neither has a file to read more from."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count, groupby, repeat

from mustered.code.diffs import syntax, words
from mustered.code.diffs.rows import Line, Row, changed_row, unified
from mustered.code.diffs.syntax import Source

_HUNK = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@")
_FILE = re.compile(r'diff --git .* "?b/(.*?)"?$|\+\+\+ "?(?:b/)?([^\t]*?)"?(?:\t.*)?$')
_LINES_COUNTED = {" ": 2, "": 2, "+": 1, "-": 1, "\\": 0}
"""By a line's sign. Some programs strip the space from an empty line."""
_MOST_COMPARED_CHARS = 200_000


@dataclass
class _Hunk:
    path: str
    first_old: int | None = None
    first_new: int | None = None
    lines: list[str] = field(default_factory=list)

    @property
    def sources(self) -> list[Source]:
        sides = ([line[1:] for line in self.lines if line[0] != other] for other in "+-")
        return [Source(self.path, side, len(side)) for side in sides]


def of_patch(patch: str, path: str = "") -> list[Row | str]:
    """A string is a heading. The patch may lack numbers or `@@`, be cut short, or hold several files."""
    parts = list(_parts(_split(patch), path))
    sources = [source for part in parts if isinstance(part, _Hunk) for source in part.sources]
    sides = zip(sources, syntax.colours(sources), strict=True)
    rows: list[Row | str] = []
    for part in parts:
        if isinstance(part, str):
            rows.append(part)
        else:
            old, new = (_lines(*next(sides), first) for first in (part.first_old, part.first_new))
            paired = list(_rows(part, old, new, compares_words=len(patch) <= _MOST_COMPARED_CHARS))
            rows += (row for row in unified(paired) if isinstance(row, Row))
    return rows


def of_code(code: str, path: str, first_line: int | None) -> list[Row]:
    source = Source(path, lines := _split(code), len(lines))
    return [Row(None, line, False) for line in _lines(source, syntax.colours([source])[0], first_line)]


def last_number(rows: Sequence[Row | str]) -> int:
    """0 where they have none."""
    lines = (line for row in rows if isinstance(row, Row) for line in (row.old, row.new) if line)
    return max((line.number or 0 for line in lines), default=0)


def _split(text: str) -> list[str]:
    return [line.removesuffix("\r") for line in text.removesuffix("\n").split("\n")] if text else []


def _parts(lines: Sequence[str], path: str) -> Iterator[_Hunk | str]:
    hunk, left = _Hunk(path), 0
    for n, line in enumerate(lines):
        if line[:1] in _LINES_COUNTED and (left > 0 or not _names_a_side(lines, n)):
            hunk.lines += [] if line.startswith("\\") else [line or " "]
            left -= _LINES_COUNTED[line[:1]]
            continue
        yield from [hunk] if hunk.lines else []
        if named := _FILE.match(line[:1000]):
            if (name := named[1] or named[2]) not in (path, "/dev/null"):
                yield (path := name)
        elif line == "@@":
            yield from [""] if hunk.lines else []
        elif not line.startswith(("--- ", "index ")):
            yield line
        numbers = _HUNK.match(line)
        hunk = _Hunk(path, int(numbers[1]), int(numbers[3])) if numbers else _Hunk(path)
        left = int(numbers[2] or 1) + int(numbers[4] or 1) if numbers else 0
    yield from [hunk] if hunk.lines else []


def _names_a_side(lines: Sequence[str], n: int) -> bool:
    """Alone, `--- a` could be the removal of the line `-- a`."""
    first = n - lines[n].startswith("+++ ")
    return [line[:3] for line in lines[max(first, 0) : first + 3]] == ["---", "+++", "@@ "]


def _rows(hunk: _Hunk, old: Iterator[Line], new: Iterator[Line], *, compares_words: bool) -> Iterator[Row]:
    for is_changed, stretch in groupby((line[0] for line in hunk.lines), lambda sign: sign != " "):
        signs = list(stretch)
        gone, come = [next(old) for sign in signs if sign != "+"], [next(new) for sign in signs if sign != "-"]
        if not is_changed:
            yield from map(Row, gone, come, repeat(False))
        elif compares_words:
            for i, j in words.paired([line.text for line in gone], [line.text for line in come]):
                yield changed_row(None if i is None else gone[i], None if j is None else come[j])
        else:
            yield from (*(Row(line, None, True) for line in gone), *(Row(None, line, True) for line in come))


def _lines(source: Source, colours: Sequence[str], first: int | None) -> Iterator[Line]:
    return map(Line, repeat(None) if first is None else count(first), source.lines, colours)
