"""What Mustered takes from a run's reply: its why-journal, its scorecard and a sentry's line."""

from dataclasses import dataclass

LABEL = "journal"
"""Runs on an item with this label, and on its tasks, keep a journal."""
MOST_DECISIONS = 10


@dataclass(frozen=True)
class Journal:
    why: str
    hypothesis: str | None = None
    findings: str | None = None
    decisions: tuple[str, ...] = ()


@dataclass(frozen=True)
class Grade:
    check: str
    passed: bool
    reason: str


@dataclass(frozen=True)
class Verdict:
    journal: Journal | None = None
    checks: tuple[Grade, ...] = ()
    sentry: str | None = None
    unchanged: int | None = None
    """With a sentry's new line: how many runs had repeated the one before."""
