"""Saying what relies on something before a command removes it."""

import click

from mustered.cli import output
from mustered.cli.invocation import Invocation
from mustered.model.errors import MusteredError

yes = click.option("--yes", is_flag=True, help="Do not ask where something else uses it.")


def warn(cli: Invocation, kind: str, name: str, board: str | None = None, *, yes: bool) -> None:
    """Only a terminal is asked. A script is told, and goes on."""
    from mustered.admin.dependents import get_uses  # The other commands of these groups never need it.

    try:
        uses = cli.call(get_uses, kind=kind, name=name, board=board)["uses"]
    except MusteredError:
        return  # The removal says what is wrong with the name, or with who asks.
    for use in uses:
        output.note(f"Careful: {use}")
    if uses and output.has_terminal() and not (yes or cli.propose):
        click.confirm(f"Remove {name}?", abort=True, err=True)
