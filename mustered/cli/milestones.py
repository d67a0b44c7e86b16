"""To come."""

from mustered.cli.invocation import group


@group("milestone")
def milestone_command() -> None:
    """To come."""
