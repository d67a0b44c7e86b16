"""To come."""

from mustered.cli.invocation import group


@group()
def alerts() -> None:
    """To come."""
