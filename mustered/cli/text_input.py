"""Longer texts: from an option, a file, standard input or $EDITOR."""

import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import click

from mustered.cli import output
from mustered.files.document import decode
from mustered.model import input_limits
from mustered.model.errors import MusteredError


def file_option(name: str) -> Callable[[Callable[..., Any]], Any]:
    about = "Read the text from a file, or from standard input with -."
    return click.option("-F", "--file", name, type=click.File("rb"), help=about)


from_file = file_option("file")
in_editor = click.option("-e", "--editor", is_flag=True, help="Write it in $EDITOR.")


def body_options(noun: str) -> Callable[[Callable[..., Any]], Any]:
    inline = click.option("-b", "--body", metavar="TEXT", help=f"The {noun}, in Markdown.")
    return lambda function: inline(from_file(in_editor(function)))


def given(text: str | None, file: IO[bytes] | None) -> str | None:
    if text is not None and file:
        raise click.UsageError("Give the text or --file, not both.")
    return decode(file.read(input_limits.TEXT_FILE_BYTES + 1)) if file else text


def secret(label: str) -> str:
    """Never an argument, which other users and the shell's history would see."""
    if sys.stdin.isatty():
        return str(click.prompt(label, hide_input=True, default="", show_default=False, err=True))
    return sys.stdin.readline(input_limits.FRONTMATTER_BYTES).strip()


@contextmanager
def edited(start: str) -> Iterator[str]:
    """If what is done with the text fails, the text is kept in a file."""
    descriptor, name = tempfile.mkstemp(prefix="mustered-", suffix=".md")
    file, failed = Path(name), True
    os.close(descriptor)
    file.write_bytes(start.encode())
    try:
        try:
            click.edit(filename=name)
        except click.ClickException as failure:
            raise MusteredError(failure.message, hint="check $EDITOR") from None
        yield decode(file.read_bytes())
        failed = False
    finally:
        if failed and file.read_bytes().strip() not in (b"", start.encode().strip()):
            output.note(f"Your text is kept in {name}")
        else:
            file.unlink()


@contextmanager
def written(text: str | None, file: IO[bytes] | None, editor: bool, *, start: Callable[[], str] = str) -> Iterator[str]:
    """A text that the command cannot do without. In a terminal, leaving it out opens the editor."""
    text = given(text, file)
    if editor or (text is None and output.has_terminal()):
        with edited(start() if text is None else text) as result:
            yield result
    elif text is None:
        raise click.UsageError("The text is missing. Give it, or use --file or --editor.")
    else:
        yield text
