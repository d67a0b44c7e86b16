"""Finding the lines that a comment was written on, in another version of their file."""

import hashlib
from collections.abc import Callable, Sequence

MOST_LINES = 500
_LINE_CHARS = 400
_CUT = "…"
_AROUND = 3
_TELLING_CHARS = 24
_AMBIGUOUS = "ambiguous"


def quote(lines: Sequence[str], mask: Callable[[str], str]) -> str:
    masked = (mask(line).replace("\0", "\N{REPLACEMENT CHARACTER}") for line in lines)
    return "\n".join(line if len(line) <= _LINE_CHARS else line[:_LINE_CHARS] + _CUT for line in masked)


def context(code: str, lines: Sequence[str], span: range, mask: str) -> str:
    """What tells these lines from the same ones elsewhere in their file. It is empty where there are none."""
    rivals = [other for other in _occurrences(code, lines, mask) if other != span]
    if not rivals and code.strip():
        return ""
    own = _around(lines, span)
    return _AMBIGUOUS if any(_around(lines, other) == own for other in rivals) else own


def find(code: str, written_context: str, lines: Sequence[str], mask: str) -> list[range]:
    """Where a quote may stand. In it, `mask` stands for a secret."""
    found = _occurrences(code, lines, mask) if written_context or code.strip() else []
    return [span for span in found if written_context in ("", _around(lines, span))]


def is_telling(code: str) -> bool:
    """Whether the same code in another file is likely to have come from here, unlike an import or a brace."""
    return len("".join(code.split())) >= _TELLING_CHARS


def _around(lines: Sequence[str], span: range) -> str:
    around = (*lines[max(span.start - _AROUND, 0) : span.start], "\0", *lines[span.stop : span.stop + _AROUND])
    return hashlib.sha256("\n".join(around).encode()).hexdigest()[:6]


def shifted(span: range, changes: Sequence[tuple[slice, slice]]) -> range | None:
    """Where the lines are after these changes. None where one of them changed, or something came between them."""
    shift = 0
    for old, new in changes:
        if old.stop <= span.start:
            shift = new.stop - old.stop
        elif old.start < span.stop:
            return None
    return range(span.start + shift, span.stop + shift)


def _occurrences(code: str, lines: Sequence[str], mask: str) -> list[range]:
    quoted = [line.rstrip() for line in code.split("\n")]
    spans = (range(start, start + len(quoted)) for start in range(len(lines) - len(quoted) + 1))
    return [span for span in spans if all(_stands_for(q, lines[n], mask) for q, n in zip(quoted, span, strict=True))]


def _stands_for(quoted: str, line: str, mask: str) -> bool:
    is_cut = len(quoted) > _LINE_CHARS
    if not (is_cut or mask in quoted):
        return quoted == line
    pieces = quoted[:_LINE_CHARS].split(mask)
    return line.startswith(pieces[0]) and (is_cut or line.endswith(pieces[-1]))
