"""A pull request's diff as text. A terminal gets colours and line numbers, and a pipe gets the patch."""

import re
import sys
import textwrap
from collections.abc import Iterator, Sequence
from shutil import get_terminal_size

import click

from mustered.cli import output
from mustered.model.frozen import frozen
from mustered.model.words import counted
from mustered.registry.action import Json

_UNSEEN = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")
"""These drive a terminal, or make code read in another order than it runs."""
_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@")
_COLORS = {"+": "green", "-": "red"}
_REPEATED = ("index ", "--- ", "+++ ", "similarity index ", "rename to ")


@frozen
class _Line:
    text: str
    kind: str
    """`file`, `about` for the other lines of a file's head, `hunk` or `code`."""
    old: int | None = None
    new: int | None = None


def show(patch: str, threads: Sequence[Json] = ()) -> int:
    """Returns how many of the threads it has not shown."""
    lines = patch.replace("\r\n", "\n").removesuffix("\n").split("\n") if patch else []
    if not sys.stdout.isatty():
        output.text("\n".join(map(visible, lines)), nl=bool(lines))
        return len(threads)
    parsed, path, left = list(_parsed(lines)), "", len(threads)
    width = len(str(max((max(line.old or 0, line.new or 0) for line in parsed), default=0)))
    placed: dict[tuple[str, str, int | None], list[Json]] = {}
    for thread in (thread for thread in threads if not thread["is_outdated"]):
        placed.setdefault((thread["path"], thread["side"], thread["line"]), []).append(thread)
    for line in parsed:
        path = line.text if line.kind == "file" else path
        _draw(line, width)
        is_a_place = line.kind in ("file", "code")
        for side, number in (("old", line.old), ("new", line.new)) if is_a_place else ():
            for thread in placed.pop((path, side, number), ()):
                _draw_thread(thread, " " * (2 * width + 2))
                left -= 1
    return left


def note_unsent(unsent: Json | None) -> None:
    if unsent:
        what = counted(len(unsent["ids"]), "comment has", "comments have")
        output.note(f"{what} not reached {unsent['forge']} yet: {unsent['trouble'] or 'the server sends them'}.")


def _draw(line: _Line, width: int) -> None:
    text = visible(line.text)
    if line.kind == "file":
        click.echo("\n" + output.styled(text, bold=True, underline=True))
    elif line.kind == "hunk":
        click.echo(output.styled(text, fg="cyan"))
    elif line.kind == "code":
        numbers = output.styled(f"{line.old or '':>{width}} {line.new or '':>{width}} ", dim=True)
        click.echo(numbers + output.styled(text[:1] + text[1:].expandtabs(4), fg=_COLORS.get(text[:1])))
    elif not text.startswith(_REPEATED):
        click.echo(output.styled(text, dim=True))


def _draw_thread(thread: Json, indent: str) -> None:
    """Every line has the bar, so no comment can pass for code."""
    bar, room = indent + output.styled("┃ ", fg="yellow"), max(get_terminal_size().columns - len(indent) - 2, 20)
    for comment in thread["comments"]:
        click.echo(bar + output.styled(visible(comment["author"]), bold=True) + f" {output.moment(comment['time'])}")
        for line in comment["text"].split("\n"):
            for part in textwrap.wrap(visible(line), room) or [""]:
                click.echo(bar + part)
    click.echo(bar + output.styled(f"thread {thread['id']}" + ", unanswered" * thread["is_unanswered"], dim=True))


def visible(code: str) -> str:
    """A reviewer has to see which character it is, so each is spelled out."""
    return _UNSEEN.sub(lambda found: f"<U+{ord(found[0]):04X}>", code)


def _parsed(lines: list[str]) -> Iterator[_Line]:
    old = new = None
    for n, text in enumerate(lines):
        if text.startswith("diff --git "):
            old = new = None
            yield _Line(_path(text, lines[n + 1 : n + 6]), "file")
        elif hunk := _HUNK.match(text):
            old, new = int(hunk[1]), int(hunk[2])
            yield _Line(text, "hunk")
        elif old is None or new is None or text.startswith("\\"):
            yield _Line(text, "about")
        else:
            is_old, is_new = not text.startswith("+"), not text.startswith("-")
            yield _Line(text, "code", old if is_old else None, new if is_new else None)
            old, new = old + is_old, new + is_new


def _path(first: str, following: list[str]) -> str:
    """The first line has two names, which may hold spaces. They differ only where a later line tells of a rename."""
    names = first.removeprefix("diff --git ")
    old, new = names[: len(names) // 2], names[len(names) // 2 + 1 :]
    if old.replace("a/", "b/", 1) == new:
        return new.replace("b/", "", 1)
    return next((line.removeprefix("rename to ") for line in following if line.startswith("rename to ")), names)
