"""To come."""

from mustered.cli.invocation import group


@group("import")
def import_command() -> None:
    """To come."""
