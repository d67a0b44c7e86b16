"""Commands that measure the work."""

import sys
from contextlib import AbstractContextManager, nullcontext
from itertools import dropwhile
from typing import Any

import click

from mustered.cli import options, output
from mustered.cli.invocation import Invocation, command
from mustered.insights import actions, phrases
from mustered.insights.phrases import duration
from mustered.insights.shapes import Cost, Spread
from mustered.model.words import counted
from mustered.registry.action import Json

_SINCE = "A date, yesterday, monday, 24h, 7d, 2w or all."
_until = click.option("--until", metavar="WHEN", help="The last day; now, unless given.")


@command("report")
@click.option("--since", metavar="WHEN", default="7d", show_default=True, help=_SINCE)
@_until
@options.board
def report_command(cli: Invocation, **arguments: Any) -> None:
    """Write a stand-up or weekly summary in Markdown."""
    with _spinner():
        report = cli.call(actions.get_report, **arguments)
    cli.show(report, lambda found: output.text(found["markdown"], nl=False))


@command("insights")
@click.option("--since", metavar="WHEN", default="30d", show_default=True, help=_SINCE)
@_until
@click.option("--type", type=click.Choice(["all", "issue", "task"]), help="Count only issues, or only tasks.")
@options.board
def insights_command(cli: Invocation, **arguments: Any) -> None:
    """Show how the work flows, and what it costs."""
    with _spinner():
        found = cli.call(actions.get_insights, **arguments)
    cli.show(found, _render)


def _spinner() -> AbstractContextManager[object]:
    """The first call reads every commit."""
    if not sys.stderr.isatty():
        return nullcontext()
    from rich.console import Console

    return Console(stderr=True).status("Reading the board's history")


def _render(found: Json) -> None:
    cost, reviews, oldest = Cost(**found["cost"]), found["reviews"], next(iter(found["ageing"]), None)
    figures = {
        "Finished": f"{len(found['finished'])}, with {found['filed']} filed",
        "Cycle time": phrases.spread_line(Spread(**found["cycle_time"])),
        "Lead time": phrases.spread_line(Spread(**found["lead_time"])),
        "Under way": f"{len(found['ageing'])}"
        + (f"; the oldest is {oldest['ref']}, at {duration(oldest['age'])}" if oldest else ""),
        "Waiting on people": f"{duration(found['waiting']['seconds'])}; {len(found['waiting']['open'])} still waiting",
        "Sent back": f"{reviews['rejected']} of {counted(reviews['total'], 'review')}",
        "Agent cost": phrases.cost_line(cost),
    }
    for name, figure in figures.items():
        output.text(f"{name + ':':<19}{figure}")
    output.text()
    finished = map(sum, zip(*(series["counts"] for series in found["throughput"]), strict=True))
    rows = zip(found["buckets"], finished, *(series["counts"] for series in found["flow"]), strict=True)
    output.table(
        (found["unit"].upper(), "FINISHED", *(series["name"] for series in found["flow"])),
        dropwhile(lambda row: sys.stdout.isatty() and not any(row[1:]), rows),
    )
    for note in found["notes"]:
        output.note(note)
