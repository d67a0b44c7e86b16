"""Several actions under one hold of the write lock: a commit each, and one move of the branch for them all."""

import sqlite3
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from typing import NoReturn, TypeVar

from mustered.store import index, numbers, packing, stale
from mustered.store.database import set_meta
from mustered.store.failures import Unfinished
from mustered.store.indexer import Indexer
from mustered.store.numbers import Counter
from mustered.store.objects import Objects
from mustered.store.publish import publish, write_lock
from mustered.store.session import Caller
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
        with index.current(workspace, writing=True) as db:
            objects, counters = Objects(workspace.git_dir), list[Counter]()
            view, results = Indexer(db, objects).view, {}
            start = view.head
            for position, (caller, work) in enumerate(jobs):
                db.execute("SAVEPOINT job")
                try:
                    with ExitStack() as resources:
                        tx = _Grouped(workspace, caller, Indexer(db, objects), resources)
                        result = work(tx)
                        set_meta(db, "head", tx.build() or tx.base)
                except Exception:
                    db.execute("ROLLBACK TO job")
                else:
                    results[position] = result
                    counters += tx.counters()
                db.execute("RELEASE job")
            try:
                if (end := view.head) != start:
                    publish(workspace, objects, start, end)
            except Unfinished as error:
                return dict.fromkeys(results, error)
            outcomes |= results
            numbers.save(counters)
            with suppress(sqlite3.Error):
                db.commit()
    packing.when_due(workspace)
    return outcomes


class _Grouped(Transaction):
    def _leave_the_group(self) -> NoReturn:
        raise RuntimeError("this action decides for itself what becomes of its commit")

    commit = set_aside = discard = _leave_the_group
