"""To come."""

from mustered.cli.invocation import group


@group()
def sandbox() -> None:
    """To come."""
