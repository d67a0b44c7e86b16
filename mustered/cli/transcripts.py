"""A run's steps in a terminal: one row each, as on its page."""

import os
import sys
from collections.abc import Iterator
from datetime import UTC, datetime
from shutil import get_terminal_size
from time import sleep

import click

from mustered.cli import output
from mustered.cli.invocation import Invocation
from mustered.model.steps import duration
from mustered.model.words import counted
from mustered.registry.action import Json
from mustered.runs import run_actions
from mustered.runs.steps import step_actions

_MARKS = {"running": ("…", "cyan"), "done": ("✓", None), "failed": ("✗", "red"), "unknown": ("·", None)}
_INDENT = " " * 7
_POLL_SECONDS = 0.3
_SLOW_SECONDS = 3
"""A pipe is told of a step that has been running for this long."""


def follow(cli: Invocation, run_id: str, *, full: bool, wait: bool) -> Json:
    """Print a run's steps, each as it ends if `wait`. Returns the run as it last stood."""
    if cli.as_json:
        return _gathered(cli, run_id, full=full, wait=wait)
    after, running, told = 0, list[Json](), set[int]()
    has_status_line = sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
    while True:
        # The run comes first, so that all of its steps are there once it has ended.
        run = cli.call(run_actions.get_run, id=run_id, after=after)
        run_id, before = run["id"], after
        steps = [cli.call(step_actions.get_step, id=run_id, step=step["number"]) for step in running]
        page = cli.call(step_actions.list_steps, id=run_id, after=after)
        after, running = page["through"], []
        for step in (*steps, *page["items"]):
            if wait and step["outcome"] == "running":
                running.append(step)
            elif full:
                print_whole(
                    cli.call(step_actions.get_step, id=run_id, step=step["number"]) if not step["text"] else step
                )
            else:
                print_row(step)
        if after > before:
            continue
        if run["ended"] or not wait:
            return run
        if running and has_status_line:
            _pause_under(running)
            continue
        for step in (step for step in running if step["number"] not in told and _seconds(step) >= _SLOW_SECONDS):
            told.add(step["number"])
            print_row(step)
        sleep(_POLL_SECONDS)


def _gathered(cli: Invocation, run_id: str, *, full: bool, wait: bool) -> Json:
    lines: list[Json] = []
    while True:
        run = cli.call(run_actions.get_run, id=run_id, after=lines[-1]["number"] if lines else 0)
        run_id = run["id"]
        lines += run["transcript"]
        if not run["transcript"]:
            if run["ended"] or not wait:
                return run | {"transcript": lines, "rows": list(_all_steps(cli, run_id, full=full))}
            sleep(_POLL_SECONDS)


def _all_steps(cli: Invocation, run_id: str, *, full: bool) -> Iterator[Json]:
    after = 0
    while (page := cli.call(step_actions.list_steps, id=run_id, after=after))["through"] > after:
        after = page["through"]
        for step in page["items"]:
            yield cli.call(step_actions.get_step, id=run_id, step=step["number"]) if full else step


def _pause_under(running: list[Json]) -> None:
    """A line says what runs, and is gone before the next row."""
    from rich.cells import set_cell_size

    others = f" and {counted(len(running) - 1, 'other step')}" * (len(running) > 1)
    line = f"{running[0]['number']:>4} … {duration(_seconds(running[0]))} {running[0]['title']}{others}"
    output.text(set_cell_size(line, get_terminal_size().columns - 1), fg="cyan", nl=False)
    try:
        sleep(_POLL_SECONDS)
    finally:
        sys.stdout.write("\r\x1b[K")  # It shows with whatever is printed next, so the line does not flicker.


def _seconds(step: Json) -> float:
    if step["outcome"] == "running":
        return (datetime.now(UTC) - datetime.fromisoformat(step["time"])).total_seconds()
    return float(step["seconds"] or 0)


def print_row(step: Json) -> None:
    if step["kind"] == "message":
        output.text(f"\n{step['text'].strip()}\n")
    elif step["kind"] == "steering":
        output.text(f"Seen: {step['text']}", fg="green")
    elif step["kind"] == "note":
        output.text(f"! {step['text']}", fg="yellow")
    elif step["kind"] == "output":
        output.text(step["text"])
    else:
        mark, colour = _MARKS[step["outcome"] or "unknown"]
        asides = [duration(_seconds(step))] * (_seconds(step) >= 1)
        asides += [counted(step["pictures"], "picture")] * bool(step["pictures"])
        output.text(f"{step['number']:>4} ", dim=True, nl=False)
        output.text(f"{mark} {step['title']}", fg=colour, nl=False)
        output.text(f"  ({', '.join(asides)})" if asides else "", dim=True)


def print_whole(step: Json, indent: str = _INDENT) -> None:
    print_row(step)
    for part in () if step["text"] else step["parts"]:
        if part["label"]:
            output.text(f"{indent}{part['label']}:", bold=True)
        if part["kind"] == "diff":
            output.diff(part["text"].rstrip("\n"), indent)
            continue
        text = f"$ {part['text']}" if part["kind"] == "command" else part["text"]
        output.text("\n".join(indent + line if line else "" for line in text.split("\n")))
    if step["pictures"]:
        click.echo(f"{indent}The run's page shows the {'picture' if step['pictures'] == 1 else 'pictures'}.")
