"""What a program wrote for a terminal, as plain text."""

import re
from collections.abc import Callable

_UNPRINTED = re.compile(
    r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]"
)


def without_escapes(masked: str, mask: Callable[[str], str]) -> str:
    """A colour may have split a secret, so a text that had any is masked again."""
    text, count = _UNPRINTED.subn("", masked)
    return mask(text) if count else text


def as_shown(text: str) -> str:
    """A progress bar leaves only its last state."""
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
