"""The pull requests that were opened for proposals."""

from mustered.model.frozen import frozen
from mustered.store.state.records import Table


@frozen
class ProposalPull:
    number: int
    url: str
    commit: str
    """Where the proposal's branch stood when this was last looked at."""


PROPOSAL_PULLS = Table("proposal-pull", ProposalPull)
"""By the proposal's name."""
