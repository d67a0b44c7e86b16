"""The rows of a diff that exists only as text, and of quoted code. Neither has a file to read more from."""

import re
from collections.abc import Iterator, Sequence
from itertools import count, groupby, repeat

from mustered.code.diffs import syntax, words
from mustered.code.diffs.rows import Line, Row, changed_row, unified

_HUNK = re.compile(r"@@(?: -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@)?")
_FILE = re.compile(r"(?:diff --git .* b/|\+\+\+ (?:b/)?)(.*)")
_UNTOLD = ("--- ", "index ")


def of_patch(patch: str, path: str = "") -> list[Row | str]:
    """A string is a heading. The patch may lack numbers or `@@`, be cut short, or hold several files."""
    lines = patch.removesuffix("\n").split("\n") if patch else []
    rows: list[Row | str] = []
    body: list[str] = []
    hunk, left = None, 0
    for n, line in enumerate(lines):
        opens_file = line.startswith("--- ") and "".join(lines[n + 1 : n + 2]).startswith("+++ ")
        is_code = line[:1] in "+- \\" and not line.startswith("+++ " if n and not body else "\n") and not opens_file
        if (left > 0 and line[:1] in "+- \\") or is_code:
            body.append(line)
            left -= {"+": 1, "-": 1, "\\": 0}.get(line[:1], 2)
            continue
        rows += _hunk(body, hunk, path)
        body, hunk = [], _HUNK.match(line)
        left = int(hunk[2] or 1) + int(hunk[4] or 1) if hunk and hunk[1] else 0
        if named := _FILE.match(line):
            if named[1] not in (path, "/dev/null"):
                rows.append(path := named[1])
        elif not line.startswith(_UNTOLD) and (rows or line != "@@"):
            rows.append("" if line == "@@" else line)
    return [*rows, *_hunk(body, hunk, path)]


def of_code(code: str, path: str, first_line: int | None) -> list[Row]:
    texts = [line.removesuffix("\r") for line in code.removesuffix("\n").split("\n")]
    return [Row(None, line, False) for line in _lines(texts, path, first_line)]


def _hunk(body: Sequence[str], hunk: re.Match[str] | None, path: str) -> Iterator[Row]:
    signed = [(line[:1] or " ", line[1:].removesuffix("\r")) for line in body if not line.startswith("\\")]
    old, new = (
        iter(_lines([text for sign, text in signed if sign != other], path, int(first) if first else None))
        for other, first in (("+", hunk and hunk[1]), ("-", hunk and hunk[3]))
    )
    rows = []
    for is_changed, stretch in groupby((sign for sign, _ in signed), lambda sign: sign != " "):
        signs = list(stretch)
        if not is_changed:
            rows += [Row(next(old), next(new), False) for _ in signs]
            continue
        gone, come = [next(old) for sign in signs if sign == "-"], [next(new) for sign in signs if sign == "+"]
        for i, j in words.paired([line.text for line in gone], [line.text for line in come]):
            rows.append(changed_row(None if i is None else gone[i], None if j is None else come[j]))
    return (row for row in unified(rows) if isinstance(row, Row))


def _lines(texts: Sequence[str], path: str, first: int | None) -> list[Line]:
    numbers = repeat(None) if first is None else count(first)
    return list(map(Line, numbers, texts, syntax.colours(path, texts, len(texts))))
