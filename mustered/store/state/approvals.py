"""Tool calls that wait for a person."""

import sqlite3
from collections.abc import Iterable
from dataclasses import astuple
from enum import StrEnum

from mustered.model.frozen import frozen
from mustered.store.json_rows import typed


class Decision(StrEnum):
    PENDING = "pending"
    ALLOWED = "allowed"
    DENIED = "denied"
    USED = "used"


@frozen
class Approval:
    id: str
    run_id: str
    tool: str
    arguments: str
    asked: str
    decision: Decision = Decision.PENDING
    decided_by: str | None = None


def save(db: sqlite3.Connection, approval: Approval) -> None:
    db.execute("REPLACE INTO approvals VALUES (?, ?, ?, ?, ?, ?, ?)", astuple(approval))


def of_run(db: sqlite3.Connection, run_id: str) -> list[Approval]:
    return [typed(Approval, dict(row)) for row in db.execute("SELECT * FROM approvals WHERE run_id = ?", (run_id,))]


def pending(db: sqlite3.Connection) -> list[Approval]:
    """Those whose run is still waiting for the answer."""
    query = "SELECT approvals.* FROM runs JOIN approvals ON run_id = runs.id WHERE status = 'running' AND decision = ?"
    return [typed(Approval, dict(row)) for row in db.execute(f"{query} ORDER BY asked", (Decision.PENDING,))]


def forget(db: sqlite3.Connection, run_ids: Iterable[str]) -> None:
    db.executemany("DELETE FROM approvals WHERE run_id = ?", zip(run_ids))
