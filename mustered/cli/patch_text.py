"""A pull request's diff as text. A terminal gets colours and line numbers, and a pipe gets the patch."""

import re
import sys
from collections.abc import Iterator

import click

from mustered.cli import output
from mustered.model.frozen import frozen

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


def show(patch: str) -> None:
    lines = patch.replace("\r\n", "\n").removesuffix("\n").split("\n") if patch else []
    if not sys.stdout.isatty():
        output.text("\n".join(map(visible, lines)), nl=bool(lines))
        return
    parsed = list(_parsed(lines))
    width = len(str(max((max(line.old or 0, line.new or 0) for line in parsed), default=0)))
    for line in parsed:
        if line.kind == "file":
            click.echo("\n" + output.styled(visible(line.text), bold=True, underline=True))
        elif line.kind == "hunk":
            click.echo(output.styled(visible(line.text), fg="cyan"))
        elif line.kind == "code":
            numbers = output.styled(f"{line.old or '':>{width}} {line.new or '':>{width}} ", dim=True)
            click.echo(numbers + output.styled(visible(line.text).expandtabs(4), fg=_COLORS.get(line.text[:1])))
        elif not line.text.startswith(_REPEATED):
            click.echo(output.styled(visible(line.text), dim=True))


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
