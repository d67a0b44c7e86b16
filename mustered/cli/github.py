"""To come."""

from mustered.cli.invocation import group


@group()
def github() -> None:
    """To come."""
