"""The pull requests that were opened for proposals."""

from dataclasses import dataclass

from mustered.store.records import Table


@dataclass(frozen=True)
class ProposalPull:
    number: int
    url: str
    commit: str
    """Where the proposal's branch stood when this was last looked at."""


PROPOSAL_PULLS = Table("proposal-pull", ProposalPull)
"""By the proposal's name."""
