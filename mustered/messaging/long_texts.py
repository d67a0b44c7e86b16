"""Cutting a long text into messages."""

from bisect import bisect_right
from collections.abc import Callable


def split(text: str, limit: int, size: Callable[[str], int]) -> list[str]:
    """Parts of at most `limit` each. Only the white space at a cut is lost."""
    parts, rest = [], text.strip()
    while rest:
        fits = bisect_right(range(1, min(len(rest), limit) + 1), limit, key=lambda n: size(rest[:n]))
        cut = fits if fits == len(rest) else _cut(rest[: fits + 1])
        parts.append(rest[:cut].rstrip())
        rest = rest[cut:].lstrip()
    return parts


def _cut(window: str) -> int:
    """The last break in the second half; else where the last character starts, accents and joined emoji included."""
    import regex

    for gap in ("\n\n", "\n", " "):
        if (found := window.rfind(gap, len(window) // 2)) > 0:
            return found
    return len(window) - len(regex.findall(r"\X", window)[-1]) or len(window) - 1
