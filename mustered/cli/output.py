"""Printing. Data goes to stdout and messages to stderr; a terminal gets tables, and a pipe gets tabs."""

import os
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
_COLORS = {
    "ready": "green",
    "working": "yellow",
    "waiting": "magenta",
    "needs": "magenta",
    "passed": "green",
    "pending": "yellow",
    "failed": "red",
}
_GAP = "  "
_WIDEST = 32
_NARROWEST = 20
"""The column that stretches gives way down to this width. After that, whichever is widest does."""


def text(content: str = "", *, err: bool = False, nl: bool = True, **style: Any) -> None:
    """Anyone's text can end up here, so it cannot hold terminal escapes."""
    click.echo(styled(_CONTROL.sub("\N{REPLACEMENT CHARACTER}", content), **style), err=err, nl=nl)


def styled(content: str, **style: Any) -> str:
    is_plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb" or not any(style.values())
    return content if is_plain else click.style(content, **style)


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
    if cells:
        click.echo("\n".join(_fitted(headers, cells, stretch) if sys.stdout.isatty() else map("\t".join, cells)))


def _fitted(headers: Sequence[str], cells: list[list[str]], stretch: str) -> Iterator[str]:
    """Loading rich's own table would add a quarter to the time of `list`."""
    from shutil import get_terminal_size

    from rich.cells import cell_len, set_cell_size

    shown = [n for n in range(len(headers)) if any(row[n] for row in cells)]
    room = max(get_terminal_size().columns - len(_GAP) * (len(shown) - 1), len(shown))
    most = {n: room if headers[n] == stretch else _WIDEST for n in shown}
    widths = {n: min(max(cell_len(row[n]) for row in (headers, *cells)), most[n]) for n in shown}
    for _ in range(sum(widths.values()) - room):
        widths[max(shown, key=lambda n: (headers[n] == stretch and widths[n] > _NARROWEST, widths[n]))] -= 1

    def fit(row: Sequence[str], n: int) -> str:
        cell = row[n] if cell_len(row[n]) <= widths[n] else set_cell_size(row[n], widths[n] - 1) + "…"
        cell = set_cell_size(cell, widths[n])
        if row is headers:
            return styled(cell, dim=True)
        state = row[n].partition(" ")[0] if headers[n] in ("STATE", "OUTCOME") else ""
        return styled(cell, fg=_COLORS.get(state, None if n else "cyan"), dim=state in ("backlog", "done") or None)

    return (_GAP.join(fit(row, n) for n in shown) for row in (headers, *cells))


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


def page_note(found: Mapping[str, Any], empty: str) -> None:
    if found["next"]:
        note(f"Showing {len(found['items'])} of {found['total']}. Use --limit 0 for all.")
    elif not found["items"] and sys.stdout.isatty():
        note(empty)


def page(found: Mapping[str, Any]) -> None:
    """A column for each field. The last one stretches."""
    rows = [each if isinstance(each, dict) else {"name": each} for each in found["items"]]
    headers = [key.replace("_", " ").upper() for key in next(iter(rows), ())]
    table(headers, ([*row.values()] for row in rows), stretch="".join(headers[-1:]))
    page_note(found, "There are none.")


def shape(found: Mapping[str, Any]) -> None:
    """A line for each field that is set. A shape's only field needs no label."""
    fields = {key.replace("_", " "): value for key, value in found.items() if key != "problems"}
    for label, value in fields.items():
        if cell := ("yes" if value else "no") if isinstance(value, bool) else _cell(value):
            text(cell if len(fields) == 1 else f"{label + ':':<14} {cell}")


def message(result: Mapping[str, Any]) -> None:
    note(result["message"])


def saved(result: Mapping[str, Any]) -> None:
    note(f"Saved {result['path']}")


def diff(patch: str, indent: str = "") -> None:
    for line in patch.replace("\r\n", "\n").split("\n"):
        text(indent + line, fg={"+": "green", "-": "red"}.get(line[:1]))


def moment(stamp: str | None) -> str:
    """Local time for a person, and the stamp itself for a program."""
    if stamp and sys.stdout.isatty():
        return f"{datetime.fromisoformat(stamp).astimezone():%Y-%m-%d %H:%M}"
    return stamp or ""


def _cell(value: object) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list) else "" if value is None else str(value)
