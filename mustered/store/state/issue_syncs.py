"""Which boards are kept in step with a GitHub repository's issues, and how far each has got."""

from mustered.model.frozen import frozen
from mustered.store.state.records import Table


@frozen
class Pairing:
    board: str
    repository: str
    repository_id: int
    """A name can pass to another repository."""
    started: str
    vouched: str
    """The board's commit when an operator last switched it on. Only that record of imports pairs issues with items."""


@frozen
class Look:
    """How far the last look got."""

    when: str | None = None
    due: str = ""
    since: str | None = None
    """The latest change on GitHub that is dealt with, by GitHub's clock."""
    head: str = ""
    delivery: str | None = None
    trouble: str | None = None


PAIRINGS = Table("github-issues", Pairing)
LOOKS = Table("github-issues-look", Look)
"""Both by the board's key."""
