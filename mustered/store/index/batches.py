"""Doing a long job's steps a batch at a time, which is faster since each then stays in the processor's caches."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

T = TypeVar("T")
_SIZE = 50


def ahead(elements: Iterable[T]) -> Iterator[T]:
    """The same elements. A generator is run for a whole batch before the first of it is given out."""
    rest = iter(elements)
    while batch := list(islice(rest, _SIZE)):
        yield from batch
