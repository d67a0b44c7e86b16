"""To come."""

from mustered.cli.invocation import group


@group("report")
def report_command() -> None:
    """To come."""


@group("insights")
def insights_command() -> None:
    """To come."""
