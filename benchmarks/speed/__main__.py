"""Prints the table in Markdown, a row at a time. Arguments choose parts of it."""

import compileall
import os
import tempfile
from itertools import groupby
from pathlib import Path

import click

from tests.support.home import leave_users_home

_PARTS = ("cli", "browser", "diff", "transcript", "reads", "writes", "daemon", "growth", "clones", "team", "cost")
_VERDICTS = {True: "met", False: "**missed**", None: ""}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(_PARTS))
@click.option("--seed", default=1, help="Chooses the team's backlog.")
@click.option("--scale", default=1.0, help="Multiplies the time that the team's work takes.")
def main(parts, seed, scale):
    from benchmarks.speed.boards import CACHE, run
    from benchmarks.speed.measuring import Run

    for name, value in (("user.name", "Ana"), ("user.email", "ana@example.com"), ("init.defaultBranch", "main")):
        run("git", "config", "--global", name, value)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    compileall.compile_dir("mustered", quiet=1)
    CACHE.mkdir(exist_ok=True)
    # Beside the cache, since /tmp may be in memory, where syncing a file costs nothing.
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        measuring = Run(Path(folder), seed, scale)
        for peer, group in groupby(parts or _PARTS, lambda part: "0.1.0" if part == "cost" else "Backlog.md"):
            click.echo(f"\n| Work | {peer} | Mustered | Goal | |\n|---|---|---|---|---|")
            for *cells, is_met in (row for part in group for row in getattr(measuring, part)()):
                click.echo(f"| {' | '.join(cells)} | {_VERDICTS[is_met]} |")


with leave_users_home():
    main()
