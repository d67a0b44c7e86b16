"""A line of code as HTML: its colours, its changed words, and the characters that a browser would hide."""

import re
from collections.abc import Iterator, Sequence
from html import escape

from markupsafe import Markup

from mustered.code.diffs.rows import Line

_FOLDED_AFTER, _CUT_AFTER = 2000, 200_000
"""Characters of a line."""
_MOST_LABELS = 20
_LABELLED = "?"
_RUN = re.compile(r"(.)\1*")
_REORDERING = "\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069"
_INVISIBLE = "\xad\u034f\u115f\u1160\u180e\u200b\u2028\u2029\u2060-\u2064\u3164\ufeff\uffa0\U000e0000-\U000e01ef"
_JOINING = "\u200c\u200d\ufe00-\ufe0f"
"""Emoji and several scripts need these, so they count only after a character of ASCII."""
_HIDDEN = re.compile(rf"[\0-\x08\n-\x1f\x7f-\x9f{_REORDERING}{_INVISIBLE}]|(?<![^\0-\x7f])[{_JOINING}](?!\u20e3)")
_NAMES = {"\r": "CR", "\n": "LF", "\ufeff": "BOM"}
reorders = re.compile(f"[{_REORDERING}]").search


def code(line: Line) -> Markup:
    """The end of a very long line unfolds on demand."""
    text, rest = line.text[:_FOLDED_AFTER], line.text[_FOLDED_AFTER:_CUT_AFTER]
    hidden = [found.start() for found in _HIDDEN.finditer(text)]
    html = _spelled_out(text) if len(hidden) > _MOST_LABELS else "".join(_pieces(line, text, hidden))
    if rest:
        label, cut = f"{len(line.text) - len(text):,} more characters", len(line.text) - len(text) - len(rest)
        end = f'<span class="diff-hidden" data-name="{cut:,} characters are not shown"></span>' if cut else ""
        html += f'<details><summary aria-label="{label}"></summary>{_spelled_out(rest)}{end}</details>'
    return Markup(html)


def depth(line: Line) -> int:
    """Its indentation in steps of four spaces, up to four steps."""
    start = line.text[:16]
    return -((len(start.lstrip(" ")) - len(start)) // 4)


def visible(text: str) -> Markup:
    """For a path or a heading."""
    return code(Line(None, text))


def _pieces(line: Line, text: str, hidden: Sequence[int]) -> Iterator[str]:
    colours, done = line.colours.ljust(len(text)), 0
    for n in hidden:
        colours = f"{colours[:n]}{_LABELLED}{colours[n + 1 :]}"
    for start, end in line.changed_words:
        yield f"{_coloured(text, colours, done, start)}<mark>{_coloured(text, colours, start, end)}</mark>"
        done = end
    yield _coloured(text, colours, done, len(text))


def _coloured(text: str, colours: str, start: int, end: int) -> str:
    return "".join(_in_colour(text[run.start() : run.end()], run[1]) for run in _RUN.finditer(colours, start, end))


def _in_colour(text: str, letter: str) -> str:
    if letter == _LABELLED:
        return "".join(map(_labelled, text))
    html = escape(text, quote=False)
    return html if letter == " " else f'<span class="{letter}">{html}</span>'


def _spelled_out(text: str) -> str:
    """An element for each of thousands of hidden characters would stall the page."""
    return escape(_HIDDEN.sub(lambda found: f"‹{_name(found[0])}›", text), quote=False)


def _name(character: str) -> str:
    return _NAMES.get(character) or f"U+{ord(character):04X}"


def _labelled(character: str) -> str:
    """The character stays, so that it is copied, but in a box where it can reorder nothing."""
    kept = {"\r": "&#13;", "\0": ""}.get(character, character)
    return f'<span class="diff-hidden" data-name="{_name(character)}"><span>{kept}</span></span>'
