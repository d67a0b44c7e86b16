"""What `doctor` reports."""

from enum import StrEnum

from mustered.model.frozen import frozen


class Level(StrEnum):
    OK = "ok"
    NOTE = "note"
    FAULT = "fault"


@frozen
class Finding:
    level: Level
    topic: str
    text: str
    fix: str | None = None
