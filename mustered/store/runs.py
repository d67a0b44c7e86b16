"""Runs in the server's state."""

import json
import sqlite3
from dataclasses import asdict, fields

from mustered.model.runs import Run, RunStatus, Trigger, Why

_COLUMNS = [field.name for field in fields(Run)]


def save(db: sqlite3.Connection, run: Run) -> Run:
    row = asdict(run)
    updates = ", ".join(f"{name} = excluded.{name}" for name in _COLUMNS)
    db.execute(
        f"INSERT INTO runs ({', '.join(_COLUMNS)}) VALUES ({', '.join(f':{name}' for name in _COLUMNS)}) "
        f"ON CONFLICT (id) DO UPDATE SET {updates}",
        row | {"reasons": json.dumps(row["reasons"])},
    )
    return run


def find(
    db: sqlite3.Connection, *statuses: RunStatus, newest: bool = False, limit: int = 0, offset: int = 0, **equal: str
) -> list[Run]:
    """Oldest first, unless `newest`. Each keyword names a field and the value it must have."""
    where, params = _where(statuses, equal)
    query = f"SELECT {', '.join(_COLUMNS)} FROM runs WHERE {where} ORDER BY number {'DESC' * newest} LIMIT ? OFFSET ?"
    return [_run(row) for row in db.execute(query, (*params, limit or -1, offset))]


def count(db: sqlite3.Connection, *statuses: RunStatus, **equal: str) -> int:
    where, params = _where(statuses, equal)
    return int(db.execute(f"SELECT count(*) FROM runs WHERE {where}", params).fetchone()[0])


def running(db: sqlite3.Connection, agent_id: str) -> Run | None:
    return next(iter(find(db, RunStatus.RUNNING, agent_id=agent_id)), None)


def _where(statuses: tuple[RunStatus, ...], equal: dict[str, str]) -> tuple[str, tuple[str, ...]]:
    clauses = [f"{name} = ?" for name in equal]
    clauses += [f"status IN ({', '.join('?' * len(statuses))})"] if statuses else []
    return " AND ".join(clauses) or "1", (*equal.values(), *statuses)


def _run(row: sqlite3.Row) -> Run:
    reasons = tuple(Trigger(Why(reason["why"]), reason["text"]) for reason in json.loads(row["reasons"]))
    values = dict(row)
    values.update(status=RunStatus(row["status"]), reasons=reasons)
    return Run(**values)
