"""Keeping parts of pages as they were rendered. Every open board asks for all of its cards after each change."""

from collections.abc import Callable, Hashable
from functools import lru_cache


def kept(*causes: Hashable, caller: Callable[[], str]) -> str:
    """For a template's `call` block. The causes are a name for it, and everything that it shows."""
    place = _place_for(causes)
    if not place:
        place.append(caller())
    return place[0]


@lru_cache(maxsize=2000)
def _place_for(_causes: Hashable) -> list[str]:
    return []
