"""Hints for someone who has no terminal."""

import re

_ALTERNATIVE = re.compile(r"((?:[,;] or:?|;) )")
_COMMAND = re.compile(r"\bmustered [a-z]|(?:^|[ (`])--[a-z]|(?:^|`|: )git [a-z]")
_FLAG_ASIDE = re.compile(r" \(--[a-z-]+\)")
_MEANS = re.compile(r"(\S+ \S+ .+?),? with:? (?:mustered |--|git )")


def without_commands(hint: str | None) -> str | None:
    """Each alternative that names a command goes. Where none is left, what the command was for may be."""
    parts = ["", *_ALTERNATIVE.split(_FLAG_ASIDE.sub("", hint or ""))]
    kept = [pair for pair in zip(parts[::2], parts[1::2], strict=True) if not _COMMAND.search(pair[1])]
    if not kept:
        return aim[1] if (aim := _MEANS.match(parts[1])) else None
    return kept[0][1] + "".join(joint + text for joint, text in kept[1:]) or None
