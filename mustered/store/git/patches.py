"""Reading what `git diff` prints."""

import codecs
import re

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


def by_file(diff: str) -> list[FilePatch]:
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
