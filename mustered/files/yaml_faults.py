"""Where a YAML value is broken, in plain words. A parser stops where it can go no further, which may be lines after
the slip. So small repairs are tried on the lines up to there, and the one that lets it go on names the line."""

import re
from collections.abc import Callable, Iterator, Sequence

import yaml

from mustered.files.errors import Unreadable
from mustered.model.frozen import frozen

Check = Callable[[str], yaml.MarkedYAMLError | None]

_ROWS_BACK = 12
_CHARS_TRIED = 50_000
_QUOTE_IT = "put the whole value in single quotes"
_MISINDENTED = "this line is not indented like its neighbours"
_KEY = r"^\s*(?:- +)?[\w-]+"
_REPAIRS = (
    (r"\t", " ", "this line holds a tab", "use spaces"),
    (r"^(\s*-)(?=[^\s-])", r"\1 ", "the dash has no space after it", "add the space"),
    (rf"({_KEY}:)(?=\S)", r"\1 ", "the colon has no space after it", "add the space"),
    (rf"({_KEY})(?= |$)", r"\1:", "this line is not `key: value`", "put a colon after the key"),
    (r"^([^']*(?:'[^']*'[^']*)*'[^']*)$", r"\1'", "a quote is not closed", "close it with '"),
    (r'^([^"]*(?:"[^"]*"[^"]*)*"[^"]*)$', r'\1"', "a quote is not closed", 'close it with "'),
    (r"""^([^'"]*(['"])[^'"]*)\]$""", r"\1\2]", "a quote is not closed", "close it before the bracket"),
    (r"^( *) (?=[\w'\"])", r"\1- ", "this entry of a list has no dash", "start it with a dash and a space"),
)
_LAST_RESORTS = (
    (rf"({_KEY}: +|^\s*- +)[\[{{]", r"\1", "a bracket is not closed", f"close it, or {_QUOTE_IT}"),
    (rf"({_KEY}: +|^\s*- +)['\"]", r"\1", "the quotes do not go round the whole value", _QUOTE_IT),
)
_CAUSES = (
    ("alias", "YAML aliases (*name) are not allowed", f"write the value out, or {_QUOTE_IT}"),
    ("escape", "a backslash between double quotes starts an escape", "double it, or use single quotes"),
    ("cannot start any token|anchor|tag|directive|block scalar", "a value starts with a special sign", _QUOTE_IT),
    ("mapping values", "a value holds a colon and a space", _QUOTE_IT),
    ("simple key", "this line is not `key: value`", "add the key, or indent the line"),
    ("quoted scalar", "a quote is not closed", "close it"),
    ("flow", "a bracket or a comma is missing or out of place", "write a list as [a, b]"),
    ("", "this line does not fit the lines above it", "check its indent, quotes and brackets"),
)
"""By what PyYAML says, where no repair helps."""


@frozen
class _Repair:
    row: int
    text: str
    cause: str
    fix: str


def explained(source: str, line: int, error: yaml.MarkedYAMLError, check: Check) -> Unreadable:
    """`line` is the file's number for the first line of `source`."""
    rows, said = source.replace("\r\n", " \n").split("\n"), f"{error.context} {error.problem}"
    _, cause, fix = next(each for each in _CAUSES if re.search(each[0], said))
    filled = [n for n, row in enumerate(rows) if row.strip() and not row.lstrip().startswith("#")]
    stopped = _row_of(source, error.problem_mark)
    opened = error.context_mark if re.search("simple key|quoted scalar", said) and "escape" not in said else None
    row = max(n for n in filled if n <= (_row_of(source, opened) if opened else stopped))
    furthest, budget = stopped + 1, _CHARS_TRIED // len(source)
    for _, repair in zip(range(budget), _repairs(rows, [n for n in filled if n <= row], filled), strict=False):
        tried = "\n".join([*rows[: repair.row], repair.text, *rows[repair.row + 1 :]])
        later = check(tried)
        reached = _row_of(tried, later.context_mark or later.problem_mark) if later else len(rows) + 2
        if reached > furthest:
            furthest, row, cause, fix = reached, repair.row, repair.cause, repair.fix
        if later is None:
            break
    return Unreadable(line + row, f"broken YAML: {cause}", fix)


def _row_of(source: str, mark: yaml.Mark | None) -> int:
    """PyYAML's own count takes some rare characters for line ends."""
    return source.count("\n", 0, mark.index) if mark else 0


def _repairs(rows: list[str], suspects: list[int], filled: list[int]) -> Iterator[_Repair]:
    """The likeliest first. Of two lines that disagree on an indent, the one with an odd number of spaces is wrong."""
    nearest = suspects[: -_ROWS_BACK - 1 : -1]
    for n in nearest:
        if _indent(rows[n]) % 2:
            yield from _indented(rows, n, filled)
    yield from _substituted(rows, nearest, _REPAIRS)
    if rows[nearest[0]].count("]") <= rows[nearest[0]].count("[") and "[" in "".join(rows[: nearest[0] + 1]):
        yield _Repair(nearest[0], rows[nearest[0]].rstrip() + "]", "a bracket is not closed", "close it with ]")
    yield from _substituted(rows, nearest, _LAST_RESORTS)
    for n in nearest[:2]:
        yield from _indented(rows, n, filled)


def _substituted(rows: list[str], suspects: list[int], ways: Sequence[tuple[str, str, str, str]]) -> Iterator[_Repair]:
    for n in suspects:
        for pattern, replacement, cause, fix in ways:
            if (text := re.sub(pattern, replacement, rows[n].rstrip())) != rows[n].rstrip():
                yield _Repair(n, text, cause, fix)


def _indented(rows: list[str], n: int, filled: list[int]) -> Iterator[_Repair]:
    """Only a key or an entry is moved. Other text would parse as the end of the value above."""
    has, text = _indent(rows[n]), rows[n].lstrip(" ")
    usual = {_indent(rows[other]) for other in filled} | {has - 1, has + 1}
    if n and re.match(r"- |[\w-]+:(\s|$)", text):
        for spaces in sorted(usual - {has, -1}, key=lambda spaces: (abs(spaces - has), spaces))[:4]:
            fix = f"start it with {spaces} spaces" if spaces > 1 else f"start it with {'one' if spaces else 'no'} space"
            yield _Repair(n, " " * spaces + text, _MISINDENTED, fix)


def _indent(row: str) -> int:
    return len(row) - len(row.lstrip(" "))
