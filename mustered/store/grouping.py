"""Several actions under one hold of the write lock: a commit each, and one move of the branch for them all."""

import sqlite3
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from typing import NoReturn, TypeVar

from mustered.store import numbers, packing, stale
from mustered.store.database import set_meta
from mustered.store.failures import Unfinished
from mustered.store.indexer import Indexer
from mustered.store.numbers import Counter
from mustered.store.publish import publish, write_lock
from mustered.store.session import DAEMON, Caller
from mustered.store.transaction import Transaction
from mustered.store.workspace import Workspace

T = TypeVar("T")
Work = Callable[[Transaction], T]


def run(workspace: Workspace, jobs: Sequence[tuple[Caller, Work[T]]]) -> dict[int, T | Unfinished]:
    """The outcomes of the jobs that were committed, by position.

    Any other job has changed nothing. Run it alone, which is where a write waits, tries again and gets its error."""
    outcomes: dict[int, T | Unfinished] = {}
    with suppress(Exception), write_lock(workspace):
        stale.put_back(workspace)
        with _Grouped.open(workspace, DAEMON) as first:
            results, counters = _build(first, jobs)
            try:
                if (end := first.view.head) != first.base:
                    publish(workspace, first.objects, first.base, end)
            except Unfinished as error:
                return dict.fromkeys(results, error)
            outcomes |= results
            numbers.save(counters)
            with suppress(sqlite3.Error):  # The actions are done, and the next read catches up.
                first.view.db.commit()
    packing.when_due(workspace)
    return outcomes


def _build(first: Transaction, jobs: Sequence[tuple[Caller, Work[T]]]) -> tuple[dict[int, T], list[Counter]]:
    """Each commit on top of the one before. The index follows them."""
    db, results, counters = first.view.db, {}, []
    indexer = Indexer(db, first.objects)
    for position, (caller, work) in enumerate(jobs):
        db.execute("SAVEPOINT job")
        try:
            with ExitStack() as resources:
                tx = _Grouped(first.workspace, caller, indexer, resources)
                tx.state, tx.mask = first.state, first.mask
                result = work(tx)
                set_meta(db, "head", tx.build() or tx.base)
        except Exception:
            db.execute("ROLLBACK TO job")
            indexer = Indexer(db, first.objects)
        else:
            results[position] = result
            counters += tx.counters()
        db.execute("RELEASE job")
    return results, counters


class _Grouped(Transaction):
    def _leave_the_group(self) -> NoReturn:
        raise RuntimeError("this action decides for itself what becomes of its commit")

    commit = set_aside = discard = _leave_the_group
