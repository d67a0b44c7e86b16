"""Commands for whoever looks after the server. They work on this machine's own files."""

import logging
import os
from pathlib import Path
from typing import IO

import click

from mustered.cli import output
from mustered.cli.invocation import Invocation, command, group
from mustered.model.errors import Refused
from mustered.model.words import counted
from mustered.registry.action import Json, to_json
from mustered.store import workspace_discovery
from mustered.store.session import DAEMON, Session
from mustered.store.state import vault
from mustered.store.workspace import Workspace

_KEY_HELP = "The old secret.key, or a file with the old MUSTERED_SECRET_KEY; - is standard input."


@command()
@click.argument("target", metavar="FILE|DIR", type=click.Path())
@click.option("--move", is_flag=True, help="Hand over to the machine that restores this: agents stop here for good.")
def backup_command(cli: Invocation, target: str, move: bool) -> None:
    """Save the board and the server's state in one file, also while the server runs."""
    from mustered.admin.backups import backup

    def render(saved: Json) -> None:
        output.text(saved["file"])
        for note in saved["notes"]:
            output.note(note)
        is_in_environment = os.environ.get("MUSTERED_SECRET_KEY")
        if is_in_environment or vault.key_file().exists():
            key = "MUSTERED_SECRET_KEY" if is_in_environment else vault.key_file()
            output.note(f"Its secrets open only with {key}, which is not in it. Keep that somewhere else.")
        if move:
            output.note("This clone no longer leads. On the new machine, run: mustered restore FILE DIR")

    workspace = _here(cli)
    if target.endswith(os.sep):
        Path(target).mkdir(mode=0o700, parents=True, exist_ok=True)
    cli.show(to_json(backup.save(workspace, Path(target), move=move)), render)


@command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("directory", metavar="[DIR]", default=".", type=click.Path(file_okay=False, path_type=Path))
@click.option("--key-file", type=click.File("rb"), metavar="FILE", help=_KEY_HELP)
@click.option("--without-secrets", is_flag=True, help="Restore without the secrets, where the old key is lost.")
@click.option("--replace", is_flag=True, help="Replace the state that DIR has. A copy is kept.")
@click.option("--take-over", is_flag=True, help="Lead from here, though the old machine did not hand over.")
@click.option("--yes", is_flag=True, help="Sync with DIR's remote, though it is not the backup's, or lacks its branch.")
@click.option("--keep-keys", is_flag=True, help="Keep its keys and rights, though what was revoked since is unknown.")
def restore_command(cli: Invocation, file: Path, directory: Path, key_file: IO[bytes] | None, **flags: bool) -> None:
    """Restore a backup into a new folder, or into a clone of its board."""
    from mustered.admin.backups import restore

    def render(restored: Json) -> None:
        output.text(f"Restored into {restored['folder']}, as the installation {restored['installation']}.")
        role = "It leads." if restored["leads"] else "It does not lead until: mustered serve --take-over"
        for note in (role, *restored["notes"], "`mustered doctor` there lists what this machine still lacks."):
            output.note(note)

    choices = restore.Choices(_old_key(key_file), **flags)
    cli.show(to_json(restore.restore(file, (cli.folder or Path()) / directory, choices)), render)


@command()
@click.option("--key-file", type=click.File("rb"), metavar="FILE", required=True, help=_KEY_HELP)
def rekey(cli: Invocation, key_file: IO[bytes]) -> None:
    """Encrypt with this machine's key the secrets that an earlier key sealed."""
    from mustered.admin import encryption_keys

    workspace, key = _here(cli), _old_key(key_file)
    done = Session.run(workspace, DAEMON, lambda session: encryption_keys.rekey(session.state, workspace.private, key))
    if done.lost:
        raise Refused(
            f"{counted(done.resealed, 'secret was', 'secrets were')} encrypted anew, "
            f"but that key does not open these: {', '.join(done.lost)}",
            hint="try another key, or enter them again",
        )
    cli.show(to_json(done), lambda _: output.note(f"Secrets encrypted anew: {done.resealed}"))


@group()
def metrics() -> None:
    """Let Prometheus read /metrics."""


def _here(cli: Invocation) -> Workspace:
    if cli.login:
        raise Refused(
            f"this works on the server's own machine, and you are logged in to {cli.login.url}",
            hint="run it there, or name a clone on this machine with -C",
        )
    return workspace_discovery.main_line(cli.workspace)


def _old_key(file: IO[bytes] | None) -> str | None:
    logging.getLogger("mcp").setLevel(logging.ERROR)  # It warns of each try with the wrong key.
    return vault.derive(file.read(2**16).strip()) if file else None
