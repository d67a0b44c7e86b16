"""Recurring tasks and routines, as the index holds them."""

import json
from typing import TypeVar

from mustered.files.paths import Kind
from mustered.model.recurring import Recurring
from mustered.model.routines import Routine
from mustered.store.records import typed
from mustered.store.snapshot import Snapshot

T = TypeVar("T", Recurring, Routine)


def recurring(view: Snapshot, key: str | None = None) -> dict[str, Recurring]:
    return _by_path(view, Kind.RECURRING, Recurring, key)


def routines(view: Snapshot) -> dict[str, Routine]:
    return _by_path(view, Kind.ROUTINE, Routine, None)


def _by_path(view: Snapshot, kind: Kind, shape: type[T], key: str | None) -> dict[str, T]:
    """A file that was never readable is left out."""
    return {file.path: typed(shape, json.loads(file.data)) for file in view.files(kind, key) if file.data != "null"}
