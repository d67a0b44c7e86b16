"""Runs and their transcripts, in the server's state."""

import json
import sqlite3
from dataclasses import asdict, fields
from enum import StrEnum
from typing import Any

from mustered.model.frozen import frozen
from mustered.model.runs import Run, RunStatus
from mustered.store.disk.sqlite import atomic
from mustered.store.state.records import typed

UNRECEIPTED = (
    "started NOT NULL AND (item_id != '' OR errand GLOB 'routine *' OR errand GLOB 'skill *') AND receipt IS NOT status"
)
"""The condition of the index runs_unreceipted. A chat is private, and leaves no receipt."""
_COLUMNS = [field.name for field in fields(Run)]
LINE_CHARS = 64_000
MOST_LINES = 5000
STATE_BYTES = 1024**3
"""Past this size of the state, each new transcript displaces the oldest. No clock decides, since one can jump."""
_DISPLACED_AT_ONCE = 20
_NOT_REFUSED = "(tokens IS NOT 0 OR cost IS NOT 0)"
"""The opposite of `Run.was_refused`."""


class Said(StrEnum):
    BRIEFING = "briefing"
    MESSAGE = "message"
    TOOL_CALL = "tool_call"
    TOOL_RESULT = "tool_result"
    OUTPUT = "output"
    NOTE = "note"


@frozen
class TranscriptLine:
    number: int
    time: str
    kind: Said
    text: str


@frozen
class Usage:
    runs: int
    tokens: int
    dollars: float
    unpriced_runs: int


def save(db: sqlite3.Connection, run: Run) -> Run:
    """For a run that was read in this same transaction. Anything else changes single fields, with `update`."""
    row = asdict(run)
    updates = ", ".join(f"{name} = excluded.{name}" for name in _COLUMNS)
    db.execute(
        f"INSERT INTO runs ({', '.join(_COLUMNS)}) VALUES ({', '.join(f':{name}' for name in _COLUMNS)}) "
        f"ON CONFLICT (id) DO UPDATE SET {updates}",
        row | {"reasons": json.dumps(row["reasons"])},
    )
    return run


def update(db: sqlite3.Connection, run_id: str, **values: Any) -> None:
    stored = (well_formed(value) if isinstance(value, str) else value for value in values.values())
    db.execute(f"UPDATE runs SET {', '.join(f'{name} = ?' for name in values)} WHERE id = ?", (*stored, run_id))


def remove(db: sqlite3.Connection, run_id: str) -> None:
    db.execute("DELETE FROM runs WHERE id = ?", (run_id,))


def well_formed(text: str) -> str:
    """JSON from a model can hold half of a surrogate pair, which has no UTF-8."""
    return text.encode(errors="replace").decode()


def get(db: sqlite3.Connection, run_id: str | None) -> Run | None:
    return next(iter(find(db, id=run_id)), None) if run_id else None


def find(
    db: sqlite3.Connection, *statuses: RunStatus, newest: bool = False, limit: int = 0, offset: int = 0, **equal: str
) -> list[Run]:
    """Longest waiting first, unless `newest`. Each keyword names a field and the value it must have."""
    where, params = _where(statuses, equal)
    order = "number DESC" if newest else "queued, resumes IS NULL, number"
    return select(db, f"{where} ORDER BY {order} LIMIT ? OFFSET ?", *params, limit or -1, offset)


def select(db: sqlite3.Connection, where: str, *params: object) -> list[Run]:
    rows = db.execute(f"SELECT {', '.join(_COLUMNS)} FROM runs WHERE {where}", params)
    return [typed(Run, dict(row) | {"reasons": json.loads(row["reasons"])}) for row in rows]


def count(db: sqlite3.Connection, *statuses: RunStatus, **equal: str) -> int:
    where, params = _where(statuses, equal)
    return int(db.execute(f"SELECT count(*) FROM runs WHERE {where}", params).fetchone()[0])


def running(db: sqlite3.Connection, agent_id: str) -> Run | None:
    return next(iter(find(db, RunStatus.RUNNING, agent_id=agent_id)), None)


def usage(db: sqlite3.Connection, since: str, **equal: str) -> Usage:
    """Of the runs that started after `since`, but for those that the provider refused."""
    where, params = _where((), equal)
    sums = "count(*), total(tokens), total(cost), count(*) - count(cost)"
    query = f"SELECT {sums} FROM runs WHERE started > ? AND {_NOT_REFUSED} AND {where}"
    row = db.execute(query, (since, *params)).fetchone()
    return Usage(row[0], int(row[1]), row[2], row[3])


def items_in_chain(db: sqlite3.Connection, chain: str) -> set[str]:
    query = f"SELECT item_id FROM runs WHERE chain = ? AND item_id != '' AND started NOT NULL AND {_NOT_REFUSED}"
    return {row[0] for row in db.execute(query, (chain,))}


def record(db: sqlite3.Connection, run_id: str, time: str, kind: Said, text: str) -> None:
    """The caller has masked the text. A run that says too much keeps its start and its notes."""
    last = db.execute("SELECT max(number) FROM transcripts WHERE run_id = ?", (run_id,)).fetchone()[0] or 0
    if not last:
        _make_room(db)
    if last == MOST_LINES:
        kind, text = Said.NOTE, "The rest of the output is not kept."
    if last <= MOST_LINES or kind is Said.NOTE:
        kept = well_formed(text[:LINE_CHARS])
        next_number = "(SELECT coalesce(max(number), 0) + 1 FROM transcripts WHERE run_id = ?1)"
        db.execute(f"INSERT INTO transcripts VALUES (?1, {next_number}, ?2, ?3, ?4)", (run_id, time, kind, kept))


def _make_room(db: sqlite3.Connection) -> None:
    used = (
        "SELECT (page_count - freelist_count) * page_size "
        "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
    )
    oldest = (
        "SELECT run_id, ended FROM transcripts CROSS JOIN runs ON id = run_id "
        "WHERE kind != ? AND ended NOT NULL ORDER BY transcripts.rowid LIMIT 1"
    )
    for _ in range(_DISPLACED_AT_ONCE):
        if db.execute(used).fetchone()[0] <= STATE_BYTES or not (run := db.execute(oldest, (Said.NOTE,)).fetchone()):
            return
        with atomic(db):
            db.execute("DELETE FROM transcripts WHERE run_id = ?", (run["run_id"],))
            note = "This transcript was removed, to make room for newer ones."
            db.execute("INSERT INTO transcripts VALUES (?, 1, ?, ?, ?)", (*run, Said.NOTE, note))


def transcript(db: sqlite3.Connection, run_id: str, after: int = 0, limit: int = -1) -> list[TranscriptLine]:
    query = "SELECT number, time, kind, text FROM transcripts WHERE run_id = ? AND number > ? ORDER BY number LIMIT ?"
    return [TranscriptLine(row[0], row[1], Said(row[2]), row[3]) for row in db.execute(query, (run_id, after, limit))]


def last_message(db: sqlite3.Connection, run_id: str) -> str | None:
    query = "SELECT text FROM transcripts WHERE run_id = ? AND kind = ? ORDER BY number DESC LIMIT 1"
    return next((row[0] for row in db.execute(query, (run_id, Said.MESSAGE))), None)


def _where(statuses: tuple[RunStatus, ...], equal: dict[str, str]) -> tuple[str, tuple[str, ...]]:
    clauses = [f"{name} = ?" for name in equal]
    clauses += [f"status IN ({', '.join('?' * len(statuses))})"] if statuses else []
    return " AND ".join(clauses) or "1", (*equal.values(), *statuses)
