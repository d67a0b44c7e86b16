"""A prompt that is pinned to an agent and a trigger, and each time that it is set off."""

from enum import StrEnum
from urllib.parse import quote

from mustered.model import ranges
from mustered.model.frozen import frozen
from mustered.model.schedules import Schedule
from mustered.model.scorecards import Check

MOST_ITERATIONS = ranges.ARGUMENTS["iterations"].most
GOAL_ROUNDS, MOST_GOAL_ROUNDS = 5, ranges.ARGUMENTS["rounds"].most


@frozen
class Routine:
    name: str
    prompt: str
    agent: str
    schedule: Schedule | None = None
    paused: bool = False
    skill: str | None = None
    sandbox: bool = False
    sentry: bool = False
    iterations: int = 1
    goal: bool = False
    rounds: int = GOAL_ROUNDS
    checks: tuple[Check, ...] = ()
    notify: tuple[str, ...] = ()

    @property
    def most_runs(self) -> int:
        """Of one firing."""
        return self.rounds if self.goal else self.iterations

    @property
    def keeps_notes(self) -> bool:
        return self.goal or self.iterations > 1


class FiringStatus(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"
    MISSED = "missed"


class Source(StrEnum):
    SCHEDULE = "schedule"
    PERSON = "person"
    WEBHOOK = "webhook"


@frozen
class Firing:
    """Its runs have its id as their `chain`."""

    id: str
    routine: str
    source: Source
    created: str
    by: str | None = None
    payload: str | None = None
    delivery: str | None = None
    """What tells a webhook's repeated delivery from a new one."""
    outcome: FiringStatus | None = None
    """None until it has ended."""
    note: str | None = None


def errand_of(name: str) -> str:
    return f"routine {name}"


def page_of(name: str) -> str:
    return f"/routines/{quote(name)}"


def routine_in(errand: str) -> str | None:
    kind, _, name = errand.partition(" ")
    return name if kind == "routine" else None
