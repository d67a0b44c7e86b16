"""Commands for workers."""

import os
from pathlib import Path
from typing import TextIO

import click

from mustered import features
from mustered.cli import output
from mustered.cli.invocation import Invocation, command, group
from mustered.registry.action import Json
from mustered.tracker import inputs
from mustered.workers import broker, worker_keys

_KEY = "MUSTERED_WORKER_KEY"


@command()
@click.argument("url")
@click.option(
    "--concurrency", type=click.IntRange(1, 64), default=3, show_default=True, metavar="N", help="Runs at a time."
)
@click.option("--key-file", type=click.File(encoding="utf-8-sig"), help=f"Holds its key, in place of {_KEY}.")
def worker(_cli: Invocation, url: str, concurrency: int, key_file: TextIO | None) -> None:
    """Host the runs of the server at URL on this machine.

    It needs MUSTERED_BROKER_URL, as the server has it, and a key from `mustered worker-key create`.
    """
    url, key = inputs.url(url, gets_secret=True).rstrip("/"), os.environ.pop(_KEY, "")
    if not (broker_url := broker.configured()):
        raise click.UsageError(f"Set {broker.VARIABLE} to the broker that the server uses.")
    key = (key_file.read() if key_file else key).strip()
    if not (key.isascii() and key.isprintable() and key.startswith("wrk_")):
        raise click.UsageError(f"Set {_KEY} or give --key-file, with a key from: mustered worker-key create")

    from mustered.daemon import logs
    from mustered.workers.worker import Key, home, work

    logs.start(lambda: [home(url)])
    held = Key(key, Path(key_file.name) if key_file and Path(key_file.name).is_file() else None)
    operations = features.operations()
    work(
        url,
        held,
        broker_url,
        concurrency,
        operations,
        lambda name: output.text(f"The worker {name} takes runs from {url}"),
    )


@command()
def workers(cli: Invocation) -> None:
    """List the workers that the server has seen."""

    def render(found: Json) -> None:
        def row(w: Json) -> tuple[object, ...]:
            state = "connected" if w["connected"] else "gone"
            return w["name"], state, output.moment(w["since"]), w["slots"], w["sandbox"], w["key_id"], w["runs"]

        output.table(("NAME", "STATE", "SINCE", "SLOTS", "SANDBOX", "KEY", "RUNS"), map(row, found["workers"]))
        if not found["broker"]:
            output.note(f"Runs happen in the server. To use workers, start it with {broker.VARIABLE} set.")
        elif found["broker"]["trouble"]:
            output.note(f"Runs wait: {found['broker']['trouble']}.")
        elif not found["workers"]:
            output.note("No worker has connected. Start one with: mustered worker URL")

    cli.show(cli.call(worker_keys.list_workers), render)


@group("worker-key")
def worker_key() -> None:
    """Make, list and revoke the keys of workers."""


@worker_key.view(worker_keys.NewWorkerKey)
def _new_key(found: Json) -> None:
    output.text(found["key"])


@worker_key.command("list")
def list_keys(cli: Invocation) -> None:
    """List the keys, with the workers that used each."""

    def render(found: Json) -> None:
        def row(key: Json) -> tuple[object, ...]:
            users = [each["name"] for each in found["workers"] if each["key_id"] == key["id"]]
            return key["id"], output.moment(key["created"]), key["created_by"], key["name"], users

        output.table(("ID", "CREATED", "BY", "NAME", "WORKERS"), map(row, found["keys"]))
        if not found["keys"]:
            output.note("No keys. Make one with: mustered worker-key create")

    cli.show(cli.call(worker_keys.list_workers), render)
