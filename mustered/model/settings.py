"""What mustered.yml says."""

from dataclasses import field

from mustered.model.frozen import frozen

FORMAT = 1
CODE_REPOSITORY_BRANCH = "mustered"
PROPOSALS = "mustered-proposal/"
"""The start of every proposal branch's name."""


@frozen
class Settings:
    name: str = "Mustered"
    branch: str | None = None
    timezone: str = "UTC"
    quiet_period: int = 120
    leader: str | None = None
    chat_agent: str | None = None
    """Who answers in chat and runs scheduled skills."""
    format: int = FORMAT
    limits: dict[str, float] = field(default_factory=dict)
    """These can only lower the operator's."""
