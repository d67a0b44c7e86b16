"""What Mustered takes from a run's reply: its why-journal, its scorecard and a sentry's line."""

from mustered.model.frozen import frozen

LABEL = "journal"
"""Runs on an item with this label, and on its tasks, keep a journal."""
MOST_DECISIONS = 10


@frozen
class Journal:
    why: str
    hypothesis: str | None = None
    findings: str | None = None
    decisions: tuple[str, ...] = ()


@frozen
class Grade:
    check: str
    passed: bool
    reason: str


@frozen
class Verdict:
    journal: Journal | None = None
    checks: tuple[Grade, ...] = ()
    sentry: str | None = None
    unchanged: int | None = None
    """With a sentry's new line: how many runs had repeated the one before."""
