"""How much of a long list a page shows. `more` in lists.html gives the total, and asks for the rest as `n.NAME`."""

from collections.abc import Sequence
from typing import TypeVar

from flask import request

from mustered.tracker.shapes import PAGE

T = TypeVar("T")
PREFIX = "n."
_MOST = 1_000_000


def shown(name: str, at_first: int = PAGE) -> int:
    return min(max(request.args.get(PREFIX + name, at_first, type=int), 1), _MOST)


def first(name: str, everything: Sequence[T], at_first: int = PAGE) -> Sequence[T]:
    """For a template that was given more than it shows."""
    return everything[: shown(name, at_first)]
