"""Several actions under one hold of the write lock: a commit each, in one pack, and one move of the branch."""

import logging
import sqlite3
from collections import ChainMap
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from typing import NoReturn, TypeVar

from mustered.model.errors import Busy, Conflict, MusteredError
from mustered.store import disk_refusals
from mustered.store.disk.disk_errors import Unfinished, explained
from mustered.store.disk.sqlite import delete_meta, savepoint, set_meta
from mustered.store.git import packs, stale_commits
from mustered.store.git.objects import Blob, blob_id
from mustered.store.git.packs import Draft
from mustered.store.git.publish import BranchMoved, publish, write_lock
from mustered.store.index import history_facts
from mustered.store.index.indexer import Indexer
from mustered.store.session import DAEMON, Caller
from mustered.store.transaction import Transaction
from mustered.store.workspace import Workspace

log = logging.getLogger("mustered")

T = TypeVar("T")
Job = tuple[Caller, Callable[[Transaction], T]]


def run(workspace: Workspace, jobs: Sequence[Job[T]]) -> dict[int, T | Unfinished]:
    """The outcomes of the jobs that were committed, by position.

    Any other job has changed nothing. Run it alone, which is where a write waits, tries again and gets its error."""
    outcomes: dict[int, T | Unfinished] = {}
    try:
        with suppress(BranchMoved, Busy, Conflict), explained(workspace.git_dir), write_lock(workspace):
            stale_commits.put_back(workspace)
            with Transaction.open(workspace, DAEMON) as group:
                if not group.objects.signs and packs.can_roll_up(group.objects.config):  # fast-import cannot sign.
                    _commit(group, jobs, outcomes)
        packs.roll_up_when_due(workspace)
    except Exception as error:
        log.warning("a group of writes met a fault: %s", error, exc_info=not isinstance(error, MusteredError))
    for position in outcomes:
        disk_refusals.forget(workspace, jobs[position][0])
    return outcomes


def _commit(group: Transaction, jobs: Sequence[Job[T]], outcomes: dict[int, T | Unfinished]) -> None:
    """It fills in `outcomes` the moment that they are certain, since what follows may still fail."""
    db, base, numbers = group.view.db, group.base, group.numbers
    # The commits have no ids yet. So a job that asks where the index stands fails, and is run alone.
    delete_meta(db, "head")
    results, drafts = _draft(group, jobs)
    if not drafts:
        outcomes |= results
        return
    end = packs.commits(group.objects, base, drafts)
    set_meta(db, "head", end)
    if not any(None in draft.files.values() for draft in drafts):
        history_facts.pass_over(group.view)
    try:
        publish(group.workspace, group.objects, base, end)
    except Unfinished as error:
        outcomes |= dict.fromkeys(results, error)
        return
    outcomes |= results
    numbers.save()
    with suppress(sqlite3.Error):  # The actions are done, and the next read catches up.
        db.commit()


def _draft(group: Transaction, jobs: Sequence[Job[T]]) -> tuple[dict[int, T], list[Draft]]:
    """Each on top of the one before. The index follows them."""
    db, results = group.view.db, {}
    drafts: list[Draft] = []
    indexer = Indexer(db, group.objects)
    for position, (caller, work) in enumerate(jobs):
        numbers = dict(group.numbers.highest)
        with savepoint(db, "job") as undo:
            try:
                with ExitStack() as resources:
                    tx = _Grouped(group, drafts, caller, indexer, resources)
                    result, draft = work(tx), tx.draft()
            except Exception:  # noqa: BLE001 (the job runs again alone, and raises it then)
                undo()
                indexer, group.numbers.highest = Indexer(db, group.objects), numbers
            else:
                results[position] = result
                drafts += [draft] if draft else []
    return results, drafts


class _Grouped(Transaction):
    def __init__(
        self, group: Transaction, earlier: Sequence[Draft], caller: Caller, indexer: Indexer, resources: ExitStack
    ) -> None:
        super().__init__(group.workspace, caller, indexer, resources)
        self.state, self.mask, self.numbers = group.state, group.mask, group.numbers
        self.filters = group.filters
        self._start = group.base
        self._earlier = ChainMap(*(dict(draft.files) for draft in reversed(earlier)))

    def _before(self, path: str) -> bytes | Blob | None:
        return self._earlier[path] if path in self._earlier else self.objects.blob(self._start, path)

    def draft(self) -> Draft | None:
        """None when nothing changed."""
        self.settle()
        files = {path: new for path, new in self._files.items() if _id_of(new) != _id_of(self._before(path))}
        if not files:
            return None
        return Draft(files, self._message(self.lines), *self.objects.signatures(self._author, self.now))

    def _leave_the_group(self, commit: str = "") -> NoReturn:
        raise RuntimeError("this action decides for itself what becomes of its commit")

    advance = build = commit = set_aside = discard = _leave_the_group


def _id_of(content: bytes | Blob | None) -> str | None:
    return blob_id(content) if isinstance(content, bytes) else content.id if content else None
