"""Commands for the sandbox."""

from pathlib import Path
from typing import Any

import click

from mustered.cli import output
from mustered.cli.invocation import Invocation, group
from mustered.machines import sandbox_setup
from mustered.machines.sandbox.engines import Engine
from mustered.model.errors import Forbidden, MusteredError
from mustered.registry.action import Json


def full_path(text: str) -> str:
    """The server, which may run in another folder, expands `~` itself."""
    return text if text.startswith("~") else str(Path(text).absolute())


def ask_about_network(cli: Invocation) -> None:
    """Asks once, and only in a terminal."""
    found = cli.call(sandbox_setup.get_sandbox)
    if not found["in_use"] or found["network"] is not None or cli.as_json or not output.has_terminal():
        return
    output.note(
        "\nAgents' commands run in a sandbox. Builds need the internet to fetch packages, and QA to test a staging\n"
        "site, but with it an agent could also send your code elsewhere.\n"
        "Private addresses stay out of reach until you allow them."
    )
    answer = click.confirm("Let commands reach the internet?", err=True)
    try:
        cli.call(sandbox_setup.set_sandbox, network=answer)
    except MusteredError as error:
        if error.code != Forbidden.code:
            raise
        output.note(f"Not saved: {error.message}.")


@group()
def sandbox() -> None:
    """Choose what agents' commands may read and reach."""


@sandbox.view(sandbox_setup.SandboxShape)
def _show(found: Json) -> None:
    rows = {
        "sandbox": found["in_use"] or f"none, since {found['missing']}",
        "network": {True: "allowed", False: "not allowed", None: "not allowed yet"}[found["network"]],
        "engine": found["engine"],
        "image": found["in_use"] != Engine.BUBBLEWRAP and found["image"],
        "folders": ", ".join(found["folders"]),
    }
    for name, value in rows.items():
        if value:
            output.text(f"{name:<9}{value}")


@sandbox.command("set")
@click.option("--network/--no-network", default=None, help="Let commands reach the internet, to fetch packages.")
@click.option("--engine", type=click.Choice([engine.value for engine in Engine]), help="What makes the sandbox.")
@click.option("--image", metavar="NAME", help="For Podman and Docker. It needs git and python3.")
@click.option("--add-folder", "add_folders", metavar="PATH", multiple=True, help="Let every command read this too.")
@click.option("--remove-folder", "remove_folders", metavar="PATH", multiple=True, help="Hide an added folder again.")
def set_sandbox(cli: Invocation, **arguments: Any) -> None:
    """Change the sandbox, for commands that start from now on."""
    paths = {name: [full_path(text) for text in arguments[name]] for name in ("add_folders", "remove_folders")}
    cli.show(cli.call(sandbox_setup.set_sandbox, **arguments | paths), _show)
