"""An item that is filed on a timer."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recurring:
    board: str
    name: str
    description: str
