"""Commands for agents' runs."""

from typing import Any

import click

from mustered.actions.registry import Json
from mustered.agents import work
from mustered.cli import options, output
from mustered.cli.invocation import Invocation, group


def _runs(found: list[Json]) -> None:
    rows = (
        (
            r["id"],
            r["agent"],
            r["ref"],
            r["status"],
            output.moment(r["ended"] or r["started"] or r["not_before"]),
            r["reasons"][-1]["text"],
        )
        for r in found
    )
    output.table(("ID", "AGENT", "REF", "STATUS", "WHEN", "WHY"), rows, stretch="WHY")


def _page(page: Json) -> None:
    _runs(page["items"])
    output.page_note(page, "No runs.")


@group()
def run() -> None:
    """List, start and cancel agents' runs."""


@run.command("list")
@click.argument("ref", required=False, shell_complete=options.REFS)
@click.option("--agent", metavar="HANDLE", shell_complete=options.HANDLES, help="Only this agent's.")
@click.option("--all", is_flag=True, help="Ended runs too.")
@options.limit()
def list_runs(cli: Invocation, **filters: Any) -> None:
    """List the runs that are waiting or under way."""
    cli.show(cli.call(work.list_runs, **filters), _page)


@run.command("start")
@click.argument("ref", required=False, shell_complete=options.REFS)
@click.option("--held", is_flag=True, help="Release the runs that a large commit left waiting for a person.")
def start_run(cli: Invocation, **arguments: Any) -> None:
    """Start an item's agent now."""
    cli.show(cli.call(work.start_run, **arguments), _page)


@run.command("cancel")
@click.argument("id")
def cancel_run(cli: Invocation, id: str) -> None:
    """End a run that is waiting or stuck."""
    cli.show(cli.call(work.cancel_run, id=id), lambda ended: _runs([ended]))
