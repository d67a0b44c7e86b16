"""To come."""

from mustered.cli.invocation import group


@group()
def routine() -> None:
    """To come."""


@group()
def journal() -> None:
    """To come."""
