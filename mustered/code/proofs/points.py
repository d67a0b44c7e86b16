"""One thing that a proof says, and whether it holds."""

from enum import StrEnum

from mustered.model.frozen import frozen


class Standing(StrEnum):
    HOLDS = "holds"
    NOTE = "note"
    """It is no mismatch, but a reader should know."""
    UNKNOWN = "unknown"
    """What is at hand cannot show it either way."""
    MISMATCH = "mismatch"


@frozen
class Point:
    about: str
    standing: Standing
    text: str


def held(about: str, is_so: bool, yes: str, no: str) -> Point:
    return Point(about, Standing.HOLDS, yes) if is_so else Point(about, Standing.MISMATCH, no)
