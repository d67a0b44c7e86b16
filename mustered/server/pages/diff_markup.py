"""A line of code as HTML: its colours, its changed words, and the characters that a browser would hide."""

import re
from html import escape

from markupsafe import Markup

from mustered.code.diffs.rows import Line

_LONGEST_LINE = 2000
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
    text, rest = line.text[:_LONGEST_LINE], line.text[_LONGEST_LINE:]
    colours, parts, done = line.colours.ljust(len(text)), [], 0
    for start, end in line.changed_words:
        parts += [_coloured(text, colours, done, start), "<mark>", _coloured(text, colours, start, end), "</mark>"]
        done = end
    parts.append(_coloured(text, colours, done, len(text)))
    if rest:
        label = f"{len(rest):,} more characters"
        parts.append(f'<details><summary aria-label="{label}"></summary>{_spelled_out(rest)}</details>')
    return Markup("".join(parts))


def visible(text: str) -> Markup:
    """For a path or a heading."""
    return Markup(_shown(text))


def _coloured(text: str, colours: str, start: int, end: int) -> str:
    runs = ((run[1], _shown(text[run.start() : run.end()])) for run in _RUN.finditer(colours, start, end))
    return "".join(html if letter == " " else f'<span class="{letter}">{html}</span>' for letter, html in runs)


def _shown(text: str) -> str:
    return _HIDDEN.sub(_labelled, escape(text, quote=False))


def _spelled_out(text: str) -> str:
    """An element for each of a million hidden characters would stall the page."""
    return _HIDDEN.sub(lambda found: f"‹{_name(found[0])}›", escape(text, quote=False))


def _name(character: str) -> str:
    return _NAMES.get(character) or f"U+{ord(character):04X}"


def _labelled(found: re.Match[str]) -> str:
    """The character stays, so that it is copied, but in a box where it can reorder nothing."""
    kept = "&#13;" if found[0] == "\r" else found[0]
    return f'<span class="diff-hidden" data-name="{_name(found[0])}"><span>{kept}</span></span>'
