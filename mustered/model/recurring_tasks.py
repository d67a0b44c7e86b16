"""An item that is filed on a timer."""

import re
from dataclasses import field
from datetime import date

from mustered.model.frozen import frozen
from mustered.model.schedules import WEEKDAYS, Schedule


@frozen
class Recurring:
    board: str
    name: str
    title: str
    schedule: Schedule
    paused: bool = False
    skip_while_open: bool = False
    status: str | None = None
    assignee: str | None = None
    skill: str | None = None
    priority: str | None = None
    milestone: str | None = None
    labels: tuple[str, ...] = ()
    parent: str | None = None
    description: str = ""
    lines: dict[str, int] = field(default_factory=dict, compare=False)
    """The line of each key in the file."""

    @property
    def key(self) -> str:
        return f"{self.board}/{self.name}"


def filled(text: str, day: date) -> str:
    """Other braces are the user's own text."""
    values = {"date": day.isoformat(), "weekday": WEEKDAYS[day.weekday()]}
    return re.sub(r"\{(date|weekday)\}", lambda match: values[match[1].lower()], text, flags=re.IGNORECASE | re.ASCII)
