"""What the scheduler is given to fire."""

from collections.abc import Callable, Sequence
from datetime import datetime

from mustered.model.frozen import frozen
from mustered.model.members import Member
from mustered.model.schedules import Schedule
from mustered.store.session import Session


@frozen
class Timed:
    key: str
    """Its kind and its name, as `routine:digest`."""
    title: str
    link: str
    """Its page, as `/routines/digest`."""
    schedule: Schedule
    fire: Callable[[Session, datetime], str | None]
    """Gets the slot, and returns what it made: a run's id or an item's reference. It may raise Skipped. Any other
    error marks the slot missed, and a person is told. It runs in the state transaction that records the slot."""
    paused: bool = False
    path: str | None = None
    """The file that holds its `schedule`, `timezone` and `paused`. Nothing fires while that cannot be read."""
    commits: bool = False
    """Then `fire` runs after that transaction, and again after a crash, so it must be idempotent."""
    notify: Sequence[str] = ()
    """Who hears of a slot that failed, besides the owners."""


class Skipped(Exception):
    """The slot is left out on purpose. When that keeps happening, `people` are told, or else the owners."""

    def __init__(self, reason: str, people: Sequence[Member] = (), item_id: str | None = None) -> None:
        super().__init__(reason)
        self.people = people
        self.item_id = item_id
