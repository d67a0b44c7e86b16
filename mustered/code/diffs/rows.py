"""The rows of a file's diff: its two sides in step, with gaps for what is not shown."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice, zip_longest
from typing import NamedTuple

from mustered.code.diffs import syntax, words
from mustered.code.diffs.texts import Text
from mustered.model.frozen import frozen
from mustered.store.git import diffs

CONTEXT = 3
STEP = 20
"""How many more lines a reader gets at a time."""
_MOST_ROWS, _MOST_CHARS = 2000, 250_000
"""In one answer. The rest waits in a gap."""
_MOST_PAIRED_LINES = 10_000
_HEADING = re.compile(r"[A-Za-z_$]|\s+(?:(?:async|pub|public|private|protected) )*(?:def|fn|func|fun|class) \w")
_HEADING_CHARS = 120


class Pair(NamedTuple):
    """The indexes of the lines that stand side by side."""

    old: int | None
    new: int | None
    is_changed: bool


class Line(NamedTuple):
    number: int | None
    text: str
    colours: str = ""
    changed_words: Sequence[tuple[int, int]] = ()
    lacks_newline: bool = False


class Row(NamedTuple):
    old: Line | None
    new: Line | None
    is_changed: bool


@frozen
class Gap:
    start: int
    """Among the file's pairs."""
    stop: int
    old: range
    """The numbers of the lines in it."""
    new: range
    has_changes: bool
    is_first: bool
    is_last: bool
    heading: str
    """The function or class that the line below it is in."""


class Comparison:
    def __init__(self, path: str, old: Text, new: Text, old_path: str | None = None) -> None:
        self._paths, self._texts = (old_path or path, path), (old, new)
        # Where every line ends alike, a carriage return says nothing.
        is_crlf = {old.line_ending, new.line_ending} <= {"CRLF", None}
        self._lines = [[x.removesuffix("\r") for x in text.lines] if is_crlf else text.lines for text in (old, new)]
        self.pairs = list(_pairs(old, new))

    def changes(self, within: range) -> list[int]:
        """The pairs to show: those that changed, and their context. A gap would be as high as the lines it spares."""
        shown: list[int] = []
        done = within.start
        for n in (n for n in within if self.pairs[n].is_changed):
            start = done if n - done <= CONTEXT + 2 else n - CONTEXT
            done = min(n + CONTEXT + 1, within.stop)
            shown += range(start, done)
        return shown

    def around(self, side: int, number: int, within: range) -> range:
        """The pairs near a line. The side is 0 for the old one."""
        found = next((n for n in within if self.pairs[n][side] == number - 1), None)
        return range(0) if found is None else range(found - CONTEXT, found + CONTEXT + 1)

    def rows(self, shown: Sequence[int], within: range) -> list[Row | Gap]:
        """They stand for all the pairs `within`."""
        shown = list(self._fitting(n for n in shown if n in within))
        pairs = [self.pairs[n] for n in shown]
        # A line that both sides have takes the new one's colours, so the old side is often not read at all.
        last_old = max((pair.old + 1 for pair in pairs if pair.is_changed and pair.old is not None), default=0)
        last_new = max((pair.new + 1 for pair in pairs if pair.new is not None), default=0)
        old_source, new_source = map(syntax.Source, self._paths, self._lines, (last_old, last_new))
        new_colours, old_colours = syntax.colours([new_source, old_source])
        rows: list[Row | Gap] = []
        done = within.start
        for n, pair in zip(shown, pairs, strict=True):
            if n > done:
                rows.append(self._gap(done, n))
            new = self._line(1, pair.new, new_colours)
            if pair.is_changed:
                rows.append(changed_row(self._line(0, pair.old, old_colours), new))
            elif new and pair.old is not None:
                rows.append(Row(new._replace(number=pair.old + 1), new, False))
            done = n + 1
        return [*rows, self._gap(done, within.stop)] if done < within.stop else rows

    def _fitting(self, shown: Iterable[int]) -> Iterator[int]:
        chars = 0
        for n in islice(shown, _MOST_ROWS):
            yield n
            chars += sum(
                len(side[at]) for side, at in zip(self._lines, self.pairs[n][:2], strict=True) if at is not None
            )
            if chars > _MOST_CHARS:
                return

    def _line(self, side: int, index: int | None, colours: Sequence[str]) -> Line | None:
        if index is None:
            return None
        lacks_newline = index + 1 == len(self._lines[side]) and self._texts[side].lacks_newline
        return Line(index + 1, self._lines[side][index], colours[index], (), lacks_newline)

    def _gap(self, start: int, stop: int) -> Gap:
        pairs, is_last = self.pairs[start:stop], stop == len(self.pairs)
        old, new = (_numbers([index for pair in pairs if (index := pair[side]) is not None]) for side in (0, 1))
        heading = "" if is_last or not new else _heading(self._lines[1], new)
        return Gap(start, stop, old, new, any(pair.is_changed for pair in pairs), start == 0, is_last, heading)


def _heading(lines: Sequence[str], hidden: range) -> str:
    """The last hidden line that opens something and is indented less than the code below the gap."""
    below = next((line for line in lines[hidden.stop - 1 : hidden.stop + CONTEXT] if line.strip()), "")
    above = (lines[number - 1][:_HEADING_CHARS] for number in reversed(hidden))
    depth = _indentation(below)
    return next((line.strip() for line in above if _HEADING.match(line) and _indentation(line) < depth), "")


def _indentation(line: str) -> int:
    return len(line) - len(line.lstrip())


def _numbers(indexes: Sequence[int]) -> range:
    return range(indexes[0] + 1, indexes[-1] + 2) if indexes else range(0)


def _pairs(old: Text, new: Text) -> Iterator[Pair]:
    stretches = diffs.line_spans(old.data, new.data)
    is_small = sum(was.stop - was.start + now.stop - now.start for was, now in stretches) <= _MOST_PAIRED_LINES
    i = j = 0
    for was, now in [*stretches, (slice(len(old.lines), len(old.lines)), slice(len(new.lines), len(new.lines)))]:
        yield from (Pair(k, m, False) for k, m in zip(range(i, was.start), range(j, now.start), strict=True))
        gone, come = old.lines[was], new.lines[now]
        for k, m in words.paired(gone, come) if is_small else zip_longest(range(len(gone)), range(len(come))):
            yield Pair(None if k is None else was.start + k, None if m is None else now.start + m, True)
        i, j = was.stop, now.stop


def changed_row(old: Line | None, new: Line | None) -> Row:
    if not (old and new):
        return Row(old, new, True)
    gone, come = words.changed(old.text, new.text)
    return Row(old._replace(changed_words=gone), new._replace(changed_words=come), True)


def unified(rows: Sequence[Row | Gap]) -> Iterator[Row | Gap]:
    """In one column, where the lines that a stretch removes come before those that it adds."""
    for is_changed, stretch in groupby(rows, lambda row: isinstance(row, Row) and row.is_changed):
        if is_changed:
            changed = [row for row in stretch if isinstance(row, Row)]
            yield from (Row(row.old, None, True) for row in changed if row.old)
            yield from (Row(None, row.new, True) for row in changed if row.new)
        else:
            yield from stretch
