"""The difference between two texts that are in no repository."""

import re

_HEADED = re.compile(r"^(@@ [^@\n]* @@)(.*)", re.MULTILINE)
_WHOLE_HEADING_BYTES = 72
"""Git cuts one at 80, and then takes spaces or half a character off its end."""


def hunks(old: str, new: str) -> str:
    """Those of a unified diff. There are none where a text is binary."""
    import pygit2

    before, after = (text.encode(errors="replace") for text in (old, new))
    patch = pygit2.Patch.create_from(before, after).data.decode(errors="replace")
    return without_cut_headings("".join(patch.partition("\n@@")[1:]).removeprefix("\n"))


def without_cut_headings(patch: str) -> str:
    """Git heads a hunk with the start of a line above it, and no mask finds the start of a secret."""
    return _HEADED.sub(lambda hunk: hunk[0] if len(hunk[2].encode()) <= _WHOLE_HEADING_BYTES else hunk[1], patch)
