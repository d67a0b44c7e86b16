"""To come."""

from mustered.cli.invocation import group


@group()
def browser() -> None:
    """To come."""
