"""The trees that have passed, each with the commands that it passed."""

import hashlib
import json
import sqlite3

from mustered.model.checks import CheckReport
from mustered.model.code import Repository
from mustered.store.disk.sqlite import atomic
from mustered.store.state.records import Table

MOST = 1000
_PASSES = Table("check pass", CheckReport)


def key(repository: Repository, tree: str) -> str:
    return hashlib.sha256(json.dumps([repository.id, tree, repository.setup, repository.checks]).encode()).hexdigest()


def get(db: sqlite3.Connection, repository: Repository, tree: str) -> CheckReport | None:
    return _PASSES.get(db, key(repository, tree))


def note(db: sqlite3.Connection, repository: Repository, report: CheckReport) -> None:
    """A failure takes back an earlier pass. Past the limit, the older half is forgotten."""
    with atomic(db):
        if report.failure:
            _PASSES.delete(db, key(repository, report.tree))
            return
        if len(_PASSES.keys(db)) >= MOST:
            known = _PASSES.all(db)
            for old in sorted(known, key=lambda name: known[name].finished)[: len(known) - MOST // 2]:
                _PASSES.delete(db, old)
        _PASSES.put(db, key(repository, report.tree), report)
