"""To come."""

from mustered.cli.invocation import group


@group("export")
def export_command() -> None:
    """To come."""
