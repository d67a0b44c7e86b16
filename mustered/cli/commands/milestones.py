"""Commands for milestones."""

from typing import IO, Any

import click

from mustered.cli import dependents, options, output, text_input
from mustered.cli.invocation import Invocation, group
from mustered.insights.phrases import deadline
from mustered.registry.action import Json
from mustered.tracker.boards import milestones
from mustered.tracker.boards.milestones import MilestoneShape
from mustered.tracker.shapes import Page

_name = click.argument("name", shell_complete=options.MILESTONES)
_due = click.option("--due", metavar="DATE", help="When it is due, as 2027-01-31 or friday, or none.")


@group()
def milestone() -> None:
    """Plan toward a date, and see the progress."""


@milestone.view(Page[MilestoneShape])
def _milestones(page: Json) -> None:
    _table(*page["items"])
    output.page_note(page, "No milestones. Add one with: mustered milestone add TITLE")


@milestone.command()
@_name
@options.board
def show(cli: Invocation, **arguments: Any) -> None:
    """Show a milestone with its burn-up. `mustered list --milestone NAME` lists its items."""
    from mustered.insights.actions import get_burn_up

    def render(found: Json) -> None:
        burn_up = found.pop("burn_up")
        _table(found)
        output.text(f"\n{found['description']}\n" if found["description"] else "")
        rows = zip(burn_up["buckets"], burn_up["done"], burn_up["scope"], strict=True)
        output.table((burn_up["unit"].upper(), "DONE", "SCOPE"), rows)
        for note in burn_up["notes"]:
            output.note(note)

    cli.show(cli.call(milestones.get_milestone, **arguments) | {"burn_up": cli.call(get_burn_up, **arguments)}, render)


@milestone.view(MilestoneShape)
def _table(*found: Json) -> None:
    rows = (
        (m["name"], m["board"], f"{m['done']}/{m['total']}", m["due"], deadline(MilestoneShape(**m)), m["title"])
        for m in found
    )
    output.table(("NAME", "BOARD", "DONE", "DUE", "WHEN", "TITLE"), rows, stretch="TITLE")


@milestone.command()
@_name
@click.option("--title", help="A new title.")
@_due
@options.description
@text_input.from_file
@options.board
@options.propose
def edit(cli: Invocation, body: str | None, file: IO[bytes] | None, **fields: Any) -> None:
    """Change a milestone's title, date or description."""
    description = text_input.given(body, file)
    if (fields["title"], fields["due"], description) == (None, None, None):
        raise click.UsageError("Nothing to change. Give --title, --due or --body.")
    cli.show(cli.call(milestones.update_milestone, description=description, **fields), _table)


@milestone.command()
@_name
@click.option("--move-to", metavar="NAME", shell_complete=options.MILESTONES, help="The one that takes its items.")
@options.board
@options.propose
@dependents.yes
def remove(cli: Invocation, yes: bool, **arguments: Any) -> None:
    """Remove a milestone. Its items stay on the board."""
    dependents.warn(cli, "milestone", arguments["name"], arguments["board"], yes=yes)
    cli.show(cli.call(milestones.remove_milestone, **arguments), output.message)
