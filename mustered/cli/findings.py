"""What the doctor or another check found, as the terminal shows it."""

import click

from mustered.cli import output
from mustered.cli.invocation import Invocation
from mustered.model.findings import Level
from mustered.registry.action import Json


def show(cli: Invocation, page: Json) -> None:
    """Exits 1 if there is a fault."""
    cli.show(page, _lines)
    if any(found["level"] == Level.FAULT for found in page["items"]):
        raise click.exceptions.Exit(1)


def _lines(page: Json) -> None:
    for found in page["items"]:
        output.text(
            f"{found['level']:<6}{found['topic']}: {found['text']}" + (f" → {found['fix']}" if found["fix"] else ""),
            fg={"ok": "green", "fault": "red"}.get(found["level"]),
        )
