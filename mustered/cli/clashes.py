"""Saving a text that someone else changed while it was in the editor."""

from collections.abc import Callable, Iterator

import click

from mustered.cli import output, text_input
from mustered.model.errors import Conflict, MusteredError
from mustered.registry.action import Json

_MARKERS = ("<<<<<<< theirs", "=======", ">>>>>>> mine")


def saved(save: Callable[..., Json], field: str, text: str | None, was: str) -> Json:
    """In a terminal, a clash is shown and takes a choice. Anywhere else it is an error."""
    try:
        return save(**{field: text}, was=was)
    except MusteredError as error:
        clashes = error.details.get("texts", ())
        if len(clashes) != 1 or not output.has_terminal():
            raise
    now, parts = clashes[0]["now"], clashes[0]["parts"]
    _show(parts)
    choices = click.Choice(("theirs", "mine", "edit"), case_sensitive=False)
    choice = click.prompt("Where you clash, keep theirs, use mine, or edit both", type=choices, err=True)
    if choice != "edit":
        return saved(save, field, "\n".join(line for part in parts for line in part.get(choice, part)["lines"]), now)
    with text_input.edited("\n".join(_with_markers(parts))) as combined:
        if any(marker in combined.splitlines() for marker in _MARKERS[::2]):
            raise Conflict("the text still has its conflict markers, so it was not saved")
        return saved(save, field, combined, now)


def _show(parts: Json) -> None:
    output.note("Someone changed the same lines meanwhile. Their other changes stay, whichever you choose.")
    for part in (part for part in parts if "theirs" in part):
        for side, colour in (("theirs", "yellow"), ("mine", "green")):
            output.text(f"{side.capitalize()}:", err=True, bold=True)
            for n, piece in enumerate(part[side]["marked"]):
                output.text(piece, err=True, nl=False, fg=colour if n % 2 else None, underline=bool(n % 2))
            output.note("" if part[side]["lines"] else "(nothing)")


def _with_markers(parts: Json) -> Iterator[str]:
    start, middle, end = _MARKERS
    for part in parts:
        yield from part.get("lines") or (start, *part["theirs"]["lines"], middle, *part["mine"]["lines"], end)
