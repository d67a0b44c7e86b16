"""To come."""

from mustered.cli.invocation import group


@group()
def pr() -> None:
    """To come."""
