"""Recurring tasks, as the index holds them."""

import json

from mustered.files.paths import Kind
from mustered.model.problems import Fault
from mustered.model.recurring_tasks import Recurring
from mustered.store.index.snapshot import Snapshot
from mustered.store.json_rows import typed


def recurring(view: Snapshot, key: str | None = None) -> dict[str, Recurring]:
    """By path. A file that was never readable is left out."""
    files = view.files(Kind.RECURRING, key)
    return {file.path: typed(Recurring, json.loads(file.data)) for file in files if file.data != "null"}


def problem_of(view: Snapshot, path: str) -> str | None:
    """An unreadable file's last readable version is shown but never fired: the broken edit may be a pause."""
    for problem in view.problems(path=path):
        return f"its file cannot be read: {problem.message}" if problem.code is Fault.UNREADABLE else problem.message
    return None
