"""Which old line became which new one, and which of its words changed."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, zip_longest

from mustered.store.git import diffs

Spans = list[tuple[int, int]]
_TOKEN = re.compile(r"\w+|\s+|.", re.DOTALL)
_WORD = re.compile(r"\w+")
_LONGEST_LINE = 2000
_LIKENED_CHARS = 200
_MOST_COMPARISONS = 900
_ALIKE = 0.4


def paired(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[int | None, int | None]]:
    """Every index of both, in order. Lines that are alike stand side by side, and the others as they come."""
    i = j = 0
    for next_i, next_j in [*_alike(old, new), (len(old), len(new))]:
        yield from zip_longest(range(i, next_i), range(j, next_j))
        if next_i < len(old):
            yield next_i, next_j
        i, j = next_i + 1, next_j + 1


def _alike(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int]]:
    """The likest pairs first, and then those that cross none of them."""
    if not 1 < len(old) * len(new) <= _MOST_COMPARISONS:
        return []
    was, now = ([set(_WORD.findall(line[:_LIKENED_CHARS])) for line in side] for side in (old, new))
    likeness = [
        (-2 * shared / (len(one) + len(other)), i, j)
        for i, one in enumerate(was)
        for j, other in enumerate(now)
        if (shared := len(one & other))
    ]
    kept: list[tuple[int, int]] = []
    for share, i, j in sorted(likeness):
        if -share >= _ALIKE and all((i - k) * (j - m) > 0 for k, m in kept):
            kept.append((i, j))
    return sorted(kept)


def changed(old: str, new: str) -> tuple[Spans, Spans]:
    """The stretches of each line that the other lacks. Lines that have little in common get none."""
    if max(len(old), len(new)) > _LONGEST_LINE:
        return [], []
    was, now = _TOKEN.findall(old), _TOKEN.findall(new)
    differences = diffs.spans(was, now)
    gone, come = _spans(old, was, [d[0] for d in differences]), _spans(new, now, [d[1] for d in differences])
    kept = len(old.strip()) - sum(len(old[start:end].strip()) for start, end in gone)
    return (gone, come) if 2 * kept >= _ALIKE * (len(old.strip()) + len(new.strip())) else ([], [])


def _spans(line: str, tokens: Sequence[str], stretches: Sequence[slice]) -> Spans:
    """Two that only a space or one sign parts read better as one."""
    starts = list(accumulate(map(len, tokens), initial=0))
    spans: Spans = []
    for start, end in ((starts[each.start], starts[each.stop]) for each in stretches if each.start < each.stop):
        if spans and start - spans[-1][1] == 1 and not line[start - 1].isalnum():
            start = spans.pop()[0]
        spans.append((start, end))
    return spans
