"""Taking the boards out."""

import shutil
import sys
from dataclasses import fields
from pathlib import Path

import click

from mustered.cli import options, output, site_folder
from mustered.cli.invocation import Invocation, command
from mustered.model.errors import Refused
from mustered.model.words import counted
from mustered.registry.action import Json
from mustered.store.disk import temporary_folders
from mustered.transfer.exports import actions, json_document
from mustered.transfer.exports.actions import export_workspace


@command("export")
@click.argument("kind", type=click.Choice(["json", "csv", "site"], case_sensitive=False), required=False)
@click.option("-o", "--output", "target", type=click.Path(path_type=Path), help="A new file, or the site's folder.")
@click.option("--board", metavar="KEY", help="This board alone.")
@options.at
@click.option("--force", is_flag=True, help="Replace files that are in the way, and remove a site's outdated ones.")
def export_command(cli: Invocation, kind: str | None, target: Path | None, board: str | None, force: bool) -> None:
    """Export the boards: as JSON that imports back, as CSV, or as a read-only site.

    JSON and CSV go to standard output unless you name a file. A site goes in a folder, or in a .zip file."""
    from mustered.server import downloads, static_site

    suffix = target.suffix.lower() if target else ""
    kind = kind or {".csv": "csv", ".zip": "site"}.get(suffix, "json")
    if kind == "site" and target is None:
        raise click.UsageError("Name the site's folder with --output.")
    export = _export(cli, board, with_files=kind != "csv")
    write, done = downloads.FORMATS["zip" if kind == "site" else kind], ""
    if target is None:
        write(export, sys.stdout.buffer)
    elif kind == "site" and suffix != ".zip":
        removed = site_folder.write(target, static_site.render(export), force)
        done = f", and removed {counted(removed, 'file')} of the export before" if removed else ""
    else:
        if target.exists() and not target.is_file():
            raise Refused(f"{target} is not a file", hint="name a file, or leave out --output for standard output")
        site_folder.require_free(target, force)
        target.parent.mkdir(parents=True, exist_ok=True)
        with temporary_folders.folder(target.parent) as aside:  # A full disk spoils no file that is there.
            with (aside / "export").open("wb") as file:
                write(export, file)
            if target.exists():
                shutil.copymode(target, aside / "export")
            (aside / "export").replace(target)
    if target:
        count = len(export["items"])
        message = f"Exported {counted(count, 'item')} to {target}{done}"
        cli.show({"message": message, "items": count}, output.message)
    for reason in export["left_out"]:
        output.note(f"Left out: {reason}")
    for path in export["encrypted"]:
        secret = f"{path}, which the repository keeps encrypted"
        output.note(f"Left out: {secret}" if kind == "site" else f"warning: the export has, in plain, {secret}")
    output.problems(export["problems"])


def _export(cli: Invocation, board: str | None, *, with_files: bool) -> Json:
    """Its files are read one by one, as they are needed."""
    if not (with_files and cli.login):
        export = cli.call(export_workspace, board=board, files=False)
        export.setdefault("encrypted", [])  # The server may be older.
        return actions.with_files(cli.workspace, export, board) if with_files else export
    from mustered.cli import rest_client

    spool = rest_client.download(cli.login, "/export.json", {"board": board, "at": cli.at})
    keys = [field.name for field in fields(actions.Export)]
    rest = dict(json_document.parts(spool.file, *(key for key in keys if key != json_document.FILES)))
    files = (file for held in [spool] for _, file in json_document.parts(held.file, json_document.FILES))
    return {key: rest.get(key, []) for key in keys} | {json_document.FILES: files}
