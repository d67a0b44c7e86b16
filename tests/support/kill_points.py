"""Imported by a server, this lets it be killed just before or after a step of the merge queue.

`STEP_LOG` names a file that gets a line for each such point. `KILL_AT` is a line, and which of its occurrences."""

import os
import signal
from collections import Counter
from functools import wraps
from pathlib import Path

from mustered.code.checks import runner
from mustered.code.mirrors.mirror import Mirror
from mustered.code.pulls import repository_refresh
from mustered.store.state import code_news, merge_queue
from mustered.store.state.records import Table
from mustered.store.transaction import Transaction

_TABLES = {table.kind for table in vars(merge_queue).values() if isinstance(table, Table)}
_passed = Counter()


def _point(name):
    if log := os.environ.get("STEP_LOG"):
        _passed[name] += 1
        with Path(log).open("a") as file:
            file.write(f"{name}\n")
        if os.environ.get("KILL_AT") == f"{name} {_passed[name]}":
            os.kill(os.getpid(), signal.SIGKILL)


def _watch(owner, name, *, before=False):
    original = getattr(owner, name)

    @wraps(original)
    def watched(first, *args, **options):
        if owner is Table and first.kind not in _TABLES:
            return original(first, *args, **options)
        step = f"{name} {first.kind}" if owner is Table else name
        if before:
            _point(f"before {step}")
        result = original(first, *args, **options)
        _point(f"after {step}")
        return result

    setattr(owner, name, watched)


# Nothing lasting happens between two steps, so the point after one is the point before the next.
_watch(Table, "put"), _watch(Table, "delete"), _watch(runner, "run"), _watch(Mirror, "push", before=True)
_watch(repository_refresh, "end"), _watch(Transaction, "commit"), _watch(code_news, "add")
_watch(code_news, "mark_told", before=True)
