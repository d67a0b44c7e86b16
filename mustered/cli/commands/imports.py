"""Moving in from another tracker."""

from pathlib import Path
from typing import Any

import click

from mustered.cli import output, text_input
from mustered.cli.invocation import Invocation, command
from mustered.model.errors import NotFound
from mustered.model.words import counted
from mustered.registry.action import Json
from mustered.registry.uploads import PIECE_BYTES, Spool, Upload
from mustered.transfer.imports import actions, import_inputs
from mustered.transfer.imports.import_inputs import DateOrder
from mustered.transfer.imports.import_kinds import KINDS, Kind


@command("import")
@click.argument("kind", type=click.Choice(list(KINDS), case_sensitive=False), metavar="KIND")
@click.argument("source")
@click.option("--board", metavar="KEY", help="The board to fill, where there are several.")
@click.option("--dry-run", is_flag=True, help="Only say what would come over.")
@click.option("--name", help="A name for this source, where another has the same ids.")
@click.option("--column", "columns", multiple=True, metavar="STATUS=COLUMN", help="Where a status goes.")
@click.option("--person", "people", multiple=True, metavar="NAME=HANDLE", help="Which member someone is.")
@click.option("--dates", type=click.Choice([order.value for order in DateOrder]), help="How to read 01/02/2027.")
@click.option("--token-stdin", is_flag=True, help="Read a token for GitHub from standard input.")
def import_command(cli: Invocation, kind: str, source: str, token_stdin: bool, **options: Any) -> None:
    """Import another tracker's items, as one commit.

    \b
    backlog    a Backlog.md project, or its backlog folder
    beads      issues.jsonl
    github     OWNER/NAME
    jira       the CSV export with all fields
    linear     the CSV export
    trello     the board's JSON export
    csv        any table with a Title column
    mustered   the JSON export of another workspace

    Open items arrive on hold. Run it again to bring what changed at the source; your edits stay.
    """
    token = text_input.secret("Token") if token_stdin else None
    name, content = _read(KINDS[kind], source)
    result = cli.call(actions.import_items, kind=kind, source=name, content=content, token=token, **options)
    cli.show(result, _tally)


def _read(kind: Kind, source: str) -> tuple[str, Upload | None]:
    """Files are read here and sent, since a server never opens a path for its caller."""
    path, spool = Path(source), Spool()
    if kind.form == "address":
        return source, None
    if source != "-" and path.is_dir() and kind.pack:
        spool.write(kind.pack(path))
        return path.resolve().name, Upload.of(spool)
    if source != "-" and (path.is_dir() or not path.exists()):
        raise NotFound(f"there is no file {source}", hint=f"give {kind.wants}")
    with click.open_file(source, "rb") as file:
        while piece := file.read(PIECE_BYTES):
            spool.write(piece)
            if not kind.streams:
                import_inputs.check_size(spool.size)
    return "stdin" if source == "-" else path.name, Upload.of(spool)


def _tally(result: Json) -> None:
    for note in result["notes"]:
        output.note(f"note: {note['record']}: {note['reason']}")
    for note in result["skipped"]:
        output.text(f"not imported: {note['record']}: {note['reason']}", err=True, fg="yellow")
    if result["columns"]:
        output.note("Statuses: " + ", ".join(f"{status} → {column}" for status, column in result["columns"].items()))
    if result["members"]:
        output.note(f"New members, who cannot sign in until invited: {', '.join(result['members'])}")
    counts = "{created} new, {updated} updated, {unchanged} unchanged; ".format_map(result)
    counts += f"{counted(result['comments'], 'comment')}, {counted(result['links'], 'link')}"
    did = "Would import to" if result["dry_run"] else "Imported to"
    output.text(f"{did} {result['board']}: {counts}; {len(result['skipped'])} not imported")
    if result["commit"]:
        output.note("Open items are on hold until a person moves or assigns them.")
        output.note(f"To take it back: mustered undo {result['commit'][:8]}")
