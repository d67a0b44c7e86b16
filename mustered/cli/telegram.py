"""To come."""

from mustered.cli.invocation import group


@group()
def telegram() -> None:
    """To come."""
