"""Printing. Data goes to stdout and messages to stderr; a terminal gets tables, and a pipe gets tabs."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from datetime import datetime
from typing import Any

import click

from mustered.model.errors import MusteredError
from mustered.model.names import one_line
from mustered.store.progress import PROGRESS, unwatched

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_STYLES = {
    "ready": "green",
    "working": "yellow",
    "waiting": "magenta",
    "needs": "magenta",
    "backlog": "dim",
    "done": "dim",
}


def text(content: str = "", **style: Any) -> None:
    """Anyone's text can end up here, so it cannot hold terminal escapes."""
    click.secho(_CONTROL.sub("\N{REPLACEMENT CHARACTER}", content), **style)


def has_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def note(message: str) -> None:
    text(message, err=True)


def error(failure: MusteredError) -> None:
    text(f"error: {failure.message}", err=True, fg="red")
    if failure.hint:
        note(f"hint: {failure.hint}")


def problem_line(problem: Mapping[str, Any]) -> str:
    return f"{problem['path']}:{problem['line']}: {problem['message']} ({problem['fix']})"


def problems(found: Iterable[Mapping[str, Any]]) -> None:
    for problem in found:
        text(f"problem: {problem_line(problem)}", err=True, fg="yellow")


def table(headers: Sequence[str], rows: Iterable[Sequence[object]], *, stretch: str = "") -> None:
    """The `stretch` column gives way where the terminal is narrow. Columns that are all empty are hidden there."""
    cells = [[one_line(_cell(value)) for value in row] for row in rows]
    if not sys.stdout.isatty():
        for row in cells:
            click.echo("\t".join(row))
    elif cells:
        _print_fitted(headers, cells, stretch)


def _print_fitted(headers: Sequence[str], cells: list[list[str]], stretch: str) -> None:
    from rich.cells import cell_len
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    console, grid = Console(), Table(box=None, pad_edge=False, header_style="dim")
    shown = [n for n in range(len(headers)) if any(row[n] for row in cells)]
    widths = {
        n: min(max(cell_len(row[n]) for row in (headers, *cells)), 32) + 2 for n in shown if headers[n] != stretch
    }
    for n in shown:
        room = widths[n] - 2 if n in widths else max(console.width - sum(widths.values()), 20)
        grid.add_column(headers[n], no_wrap=True, max_width=room)
    for row in cells:
        styles = {"STATE": _STYLES.get(row[headers.index("STATE")].split()[0], "")} if "STATE" in headers else {}
        grid.add_row(*(Text(row[n], style=styles.get(headers[n], "cyan" if n == 0 else "")) for n in shown))
    console.print(grid)


@contextmanager
def progress_bar() -> Iterator[None]:
    """In a terminal, a bar appears once the work inside reports a step, and goes when that work ends."""
    with ExitStack() as shown:
        step: tuple[str, Callable[[int, int], None]] | None = None

        def watch(name: str, done: int, total: int) -> None:
            nonlocal step
            if step is None or step[0] != name:
                shown.close()
                step = name, shown.enter_context(_bar(name))
            if done % 50 == 0:
                step[1](done, total)

        before = PROGRESS.set(watch if sys.stderr.isatty() else unwatched)
        try:
            yield
        finally:
            PROGRESS.reset(before)


@contextmanager
def _bar(name: str) -> Iterator[Callable[[int, int], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    columns = ("{task.description:<10}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(name, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total or None)


def page_note(page: Mapping[str, Any], empty: str) -> None:
    if page["next"]:
        note(f"Showing {len(page['items'])} of {page['total']}. Use --limit 0 for all.")
    elif not page["items"] and sys.stdout.isatty():
        note(empty)


def message(result: Mapping[str, Any]) -> None:
    note(result["message"])


def moment(stamp: str | None) -> str:
    """Local time for a person, and the stamp itself for a program."""
    if stamp and sys.stdout.isatty():
        return f"{datetime.fromisoformat(stamp).astimezone():%Y-%m-%d %H:%M}"
    return stamp or ""


def _cell(value: object) -> str:
    return ", ".join(value) if isinstance(value, list) else "" if value is None else str(value)
