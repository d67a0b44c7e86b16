"""To come."""

from mustered.cli.invocation import group


@group()
def chat() -> None:
    """To come."""
