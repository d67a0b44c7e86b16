"""Finding how much of a batch can land. A prefix is the first so many of its pull requests, merged in order."""

from collections.abc import Callable, Sequence

MOST_IN_A_BATCH = 16


def passing_prefix(size: int, width: int, passes: Callable[[Sequence[int]], Sequence[bool]]) -> int:
    """The length of a prefix that passes, or 0. Unless that is the whole batch, the next longer one has failed.

    `passes` checks up to `width` prefixes side by side."""
    good, bad, tried = 0, size + 1, [size]
    while tried:
        results = dict(zip(tried, passes(tried), strict=True))
        good = max([good, *(length for length in tried if results[length])])
        bad = min([bad, *(length for length in tried if length > good)])
        count = min(width, bad - good - 1)
        tried = [good + (bad - good) * n // (count + 1) for n in range(1, count + 1)]
    return good
