"""To come."""

from mustered.cli.invocation import group


@group()
def recurring() -> None:
    """To come."""


@group()
def schedules() -> None:
    """To come."""
