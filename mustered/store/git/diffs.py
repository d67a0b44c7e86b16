"""Where two texts differ, by git's own diff. Python's difflib takes minutes over a long text with many changes."""

import codecs
import re
from collections.abc import Iterator, Sequence
from io import BytesIO

import pygit2
from pygit2.enums import DiffOption

from mustered.model.frozen import frozen

_HEADER = "diff --git "
_MOVE = re.compile(r"(?m)^(?:rename|copy) (?:from|to) (.*)$")
_UNTOLD = ("index ", "--- ", "+++ ", "rename ", "copy ", "similarity index ")


@frozen
class FilePatch:
    name: str
    """Its path, or the old and the new one."""
    notes: list[str]
    """Such as that it is new, or binary."""
    hunks: str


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


def _span(start: int, count: int) -> slice:
    first = start - bool(count)  # An insertion names the line before it.
    return slice(first, first + count)


def _hunks(old: bytes, new: bytes, context: int) -> Iterator[pygit2.DiffHunk]:
    # A patch points into the two texts without holding them, so this frame does.
    yield from pygit2.Patch.create_from(old, new, flag=DiffOption.FORCE_TEXT, context_lines=context).hunks


def by_file(diff: str) -> list[FilePatch]:
    """From what `git diff` prints."""
    return [_read(part) for part in f"\n{diff}".split(f"\n{_HEADER}")[1:]]


def _read(part: str) -> FilePatch:
    head, start, hunks = part.partition("\n@@")
    sides, *notes = head.strip("\n").split("\n")
    # Unless the file has moved, the line holds one path twice, as a/PATH b/PATH.
    names = [_unquoted(name) for name in _MOVE.findall(head)] or [_unquoted(sides[: len(sides) // 2])[2:]]
    told = ["binary file" if note.startswith("Binary ") else note for note in notes if not note.startswith(_UNTOLD)]
    return FilePatch(" → ".join(names), told, start[1:] + hunks)


def _unquoted(path: str) -> str:
    """Git writes a path that holds a quote, a backslash or a control character as a C string."""
    if not path.startswith('"'):
        return path
    return codecs.decode(path[1:-1].encode(), "unicode_escape").encode("latin-1").decode(errors="replace")
