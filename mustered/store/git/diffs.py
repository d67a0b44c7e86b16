"""Where two texts differ, by git's own diff. Python's difflib takes minutes over a long text with many changes."""

from collections.abc import Iterator, Sequence
from io import BytesIO

import pygit2
from pygit2.enums import DiffOption


def unified(old: str | None, new: str | None, *, context: int) -> list[str]:
    """The lines of a unified diff. Each of its parts opens with `@@`."""
    was, now = (f"{text}\n".encode() if text else b"" for text in (old, new))
    lines = []
    for hunk in _hunks(was, now, context):
        lines += ["@@", *(line.origin + line.raw_content.decode()[:-1] for line in hunk.lines)]
    return lines


def marked(ours: bytes, theirs: bytes, newline: bytes) -> bytes:
    """One text, with git's conflict markers around each difference."""
    mine, lines, done = BytesIO(ours).readlines(), [], 0
    for hunk in _hunks(ours, theirs, 0):
        span = _span(hunk.old_start, hunk.old_lines)
        left, right = ([line.raw_content for line in hunk.lines if line.origin == sign] for sign in "-+")
        conflict = b"<<<<<<< ours", *left, b"=======", *right, b">>>>>>> theirs"
        lines += [*mine[done : span.start], *(line if line.endswith(b"\n") else line + newline for line in conflict)]
        done = span.stop
    return b"".join([*lines, *mine[done:]])


def spans(old: Sequence[str], new: Sequence[str]) -> list[tuple[slice, slice]]:
    """Each stretch of the old lines that differs, with the stretch of the new ones that takes its place."""
    was, now = ("".join(f"{line}\n" for line in lines).encode() for lines in (old, new))
    return [(_span(h.old_start, h.old_lines), _span(h.new_start, h.new_lines)) for h in _hunks(was, now, 0)]


def line_spans(old: bytes, new: bytes) -> list[tuple[slice, slice]]:
    """The same for two files, placed as `git diff` places them."""
    hunks = _hunks(old, new, 0, DiffOption.INDENT_HEURISTIC)
    return [(_span(h.old_start, h.old_lines), _span(h.new_start, h.new_lines)) for h in hunks]


def _span(start: int, count: int) -> slice:
    first = start - bool(count)  # An insertion names the line before it.
    return slice(first, first + count)


def _hunks(old: bytes, new: bytes, context: int, flag: DiffOption = DiffOption.NORMAL) -> Iterator[pygit2.DiffHunk]:
    # A patch points into the two texts without holding them, so this frame does.
    yield from pygit2.Patch.create_from(old, new, flag=DiffOption.FORCE_TEXT | flag, context_lines=context).hunks
