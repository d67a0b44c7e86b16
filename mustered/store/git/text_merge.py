"""Merging two edits of a text by lines. Git would call changes to neighbouring lines a conflict, and this does not."""

import re
from collections.abc import Iterator, Sequence

from mustered.model.frozen import frozen
from mustered.store.git import diffs

Lines = Sequence[str]


@frozen
class Part:
    """A stretch of the merged text, as each side would have it. The two differ only where the edits clash."""

    theirs: Lines
    mine: Lines

    @property
    def clashes(self) -> bool:
        return self.theirs != self.mine


@frozen
class _Change:
    start: int
    end: int
    lines: Lines
    is_mine: bool


def parts(base: str, theirs: str, mine: str) -> list[Part]:
    old, found, done = _lines(base), [], 0
    changes = [*_changes(old, _lines(theirs), is_mine=False), *_changes(old, _lines(mine), is_mine=True)]
    for group in _overlapping(sorted(changes, key=lambda change: (change.start, change.end))):
        start, end = group[0].start, max(change.end for change in group)
        sides = [[change for change in group if change.is_mine is is_mine] for is_mine in (False, True)]
        found.append(Part(old[done:start], old[done:start]))
        found += _narrowed(*(_applied(old, start, end, side or group) for side in sides))
        done = end
    return [part for part in (*found, Part(old[done:], old[done:])) if part.theirs or part.mine]


def joined(found: Sequence[Part], *, mine: bool) -> str:
    return "\n".join(line for part in found for line in (part.mine if mine else part.theirs))


def merge_lines(base: str, winner: str, loser: str) -> tuple[str, bool]:
    """The merged text, and whether nothing clashed."""
    found = parts(base, loser, winner)
    return joined(found, mine=True), not any(part.clashes for part in found)


def marked(part: Part) -> tuple[list[str], list[str]]:
    """Each side in pieces, of which every second one holds words that the other side lacks."""
    theirs, mine = (re.findall(r"\w+|\s+|.", "\n".join(side)) for side in (part.theirs, part.mine))
    spans = diffs.spans([repr(word) for word in theirs], [repr(word) for word in mine])
    return _pieces(theirs, [old for old, _ in spans]), _pieces(mine, [new for _, new in spans])


def _pieces(words: Lines, spans: Sequence[slice]) -> list[str]:
    cuts = [0]
    for span in (span for span in spans if span.start < span.stop):
        if len(cuts) > 1 and words[cuts[-1] : span.start] == [" "]:
            cuts[-1] = span.stop
        else:
            cuts += [span.start, span.stop]
    return ["".join(words[start:end]) for start, end in zip(cuts, [*cuts[1:], len(words)], strict=True)]


def _lines(text: str) -> list[str]:
    return text.split("\n") if text else []


def _changes(old: Lines, new: Lines, *, is_mine: bool) -> Iterator[_Change]:
    """Lines that were reworded one by one are changes of their own, so that a clash holds no more than it must."""
    for was, now in diffs.spans(old, new):
        start, first = was.start, now.start
        while start < was.stop and first < now.stop and _is_reworded(old[start], new[first]):
            yield _Change(start, start + 1, [new[first]], is_mine)
            start, first = start + 1, first + 1
        if start < was.stop or first < now.stop:
            yield _Change(start, was.stop, new[first : now.stop], is_mine)


def _is_reworded(old: str, new: str) -> bool:
    was, now = (set(re.findall(r"\w+", line)) for line in (old, new))
    return 2 * len(was & now) >= max(min(len(was), len(now)), 1)


def _overlapping(changes: Sequence[_Change]) -> list[list[_Change]]:
    groups: list[list[_Change]] = []
    end = 0
    for change in changes:
        if groups and (change.start < end or (change.start == end and _is_one_place(groups[-1][-1], change))):
            groups[-1].append(change)
        else:
            groups.append([change])
        end = max(end, change.end)
    return groups


def _is_one_place(first: _Change, second: _Change) -> bool:
    """Of changes that touch: two insertions have no order, and a line that both sides added must not come twice."""
    insertions = [change for change in (first, second) if change.start == change.end]
    shared = any(map(str.strip, set(first.lines) & set(second.lines)))
    return first.is_mine != second.is_mine and (len(insertions) == 2 or (bool(insertions) and shared))


def _applied(old: Lines, start: int, end: int, changes: Sequence[_Change]) -> list[str]:
    lines: list[str] = []
    for change in changes:
        lines += [*old[start : change.start], *change.lines]
        start = change.end
    return [*lines, *old[start:end]]


def _narrowed(theirs: Lines, mine: Lines) -> list[Part]:
    """Without the first and last lines on which both sides agree."""
    head = _agreeing(theirs, mine)
    tail = _agreeing(theirs[head:][::-1], mine[head:][::-1])
    cut = [(side[:head], side[head : len(side) - tail], side[len(side) - tail :]) for side in (theirs, mine)]
    return list(map(Part, *cut))


def _agreeing(one: Lines, other: Lines) -> int:
    return next(
        (n for n, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1]), min(len(one), len(other))
    )
