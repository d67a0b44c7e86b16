"""Taking the boards out."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

import click

from mustered.cli import options, output
from mustered.cli.invocation import Invocation, command
from mustered.integrations.exporting.actions import export_workspace
from mustered.model.errors import Refused


@command("export")
@click.argument("kind", type=click.Choice(["json", "csv", "site"], case_sensitive=False), required=False)
@click.option("-o", "--output", "target", type=click.Path(path_type=Path), help="A new file, or the site's folder.")
@click.option("--board", metavar="KEY", help="This board alone.")
@options.at
@click.option("--force", is_flag=True, help="Replace files that are in the way.")
def export_command(cli: Invocation, kind: str | None, target: Path | None, board: str | None, force: bool) -> None:
    """Export the boards: as JSON that imports back, as CSV, or as a read-only site.

    JSON and CSV go to standard output unless you name a file. A site goes in a folder, or in a .zip file."""
    from mustered.server import downloads, static_site

    suffix = target.suffix.lower() if target else ""
    kind = kind or {".csv": "csv", ".zip": "site"}.get(suffix, "json")
    if kind == "site" and target is None:
        raise click.UsageError("Name the site's folder with --output.")
    export = cli.call(export_workspace, board=board, files=kind != "csv")
    if target is None:
        click.echo(downloads.FORMATS[kind](export), nl=False)
    else:
        if kind == "site" and suffix != ".zip":
            _write(target, static_site.render(export), force)
        else:
            _write(target.parent, [(target.name, downloads.FORMATS["zip" if kind == "site" else kind](export))], force)
        count = len(export["items"])
        done = {"message": f"Exported {count:,} item{'s' * (count != 1)} to {target}", "items": count}
        cli.show(done, output.message)
    for reason in export["left_out"]:
        output.note(f"Left out: {reason}")
    output.problems(export["problems"])


def _write(folder: Path, files: Iterable[tuple[str, bytes]], force: bool) -> None:
    """Everything is written aside first, so a refusal or a full disk spoils nothing that is there."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".mustered-") as aside:
        moves = {}
        for n, (name, data) in enumerate(files):
            if not force and ((folder / name).exists() or (folder / name).is_symlink()):
                raise Refused(f"{folder / name} exists already", hint="name another place, or add --force")
            moves[folder / name] = Path(aside, str(n))
            moves[folder / name].write_bytes(data)
        for place, written in moves.items():
            place.parent.mkdir(parents=True, exist_ok=True)
            written.replace(place)
