"""To come."""

from mustered.cli.invocation import group


@group()
def slack() -> None:
    """To come."""
