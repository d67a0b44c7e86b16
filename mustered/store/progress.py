"""Telling whoever waits how far a long job has got."""

from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
Progress = Callable[[str, int, int], None]
"""Is told the step, how much of it is done, and how much there is."""

_WORTH_TELLING = 1000


def unwatched(step: str, done: int, total: int) -> None:
    pass


PROGRESS: ContextVar[Progress] = ContextVar("progress", default=unwatched)
"""A door that does the work in its own process sets this to watch it."""


def counted(step: str, elements: Sequence[T]) -> Iterator[T]:
    progress = PROGRESS.get() if len(elements) >= _WORTH_TELLING else unwatched
    for done, element in enumerate(elements):
        progress(step, done, len(elements))
        yield element
