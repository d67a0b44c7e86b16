"""Runs and their transcripts, in the server's state."""

import json
import sqlite3
from collections.abc import Iterable
from dataclasses import asdict, fields
from enum import StrEnum
from typing import Any

from mustered.model.frozen import frozen
from mustered.model.journals import Verdict
from mustered.model.routines import Firing, errand_of
from mustered.model.runs import Run, RunStatus
from mustered.model.runtimes import Runtime
from mustered.store.conditions import Condition, among, having
from mustered.store.disk.sqlite import atomic
from mustered.store.json_rows import typed
from mustered.store.state.records import CONNECTIONS, Table
from mustered.store.state.seen_words import PROGRESS

_UNRECEIPTED = (
    "started NOT NULL AND (item_id != '' OR errand GLOB 'routine *' OR errand GLOB 'skill *') AND receipt IS NOT status"
)
"""The condition of the index runs_unreceipted. A chat is private, and leaves no receipt."""
VERDICTS = Table("verdict", Verdict)
"""By run. Each ended run of a firing gets one, once."""
_LACKS_VERDICT = (
    f"round NOT NULL AND NOT EXISTS (SELECT 1 FROM records WHERE kind = '{VERDICTS.kind}' AND key = runs.id)"
)
_OF_ERRAND = "errand != '' AND errand = ?"
"""Its first half lets SQLite use the index runs_errand."""
_LATER = "number > failed.number AND started NOT NULL"
_FAILED_LAST = f"""
    SELECT id, item_id FROM runs AS failed INDEXED BY runs_failed
    WHERE status IN ('failed', 'released', 'out_of_steps', 'expired') AND ended > ? AND NOT CASE errand
        WHEN '' THEN EXISTS (SELECT 1 FROM runs INDEXED BY runs_item
            WHERE item_id = failed.item_id AND agent_id = failed.agent_id AND {_LATER})
        ELSE EXISTS (SELECT 1 FROM runs INDEXED BY runs_errand
            WHERE errand != '' AND errand = failed.errand AND {_LATER})
    END
    ORDER BY ended DESC
"""
_LONGEST_WAITING = "queued, resumes IS NULL, number"
_COLUMNS = [field.name for field in fields(Run)]
LINE_CHARS = 64_000
MOST_LINES = 50_000
"""The highest limit on steps leaves room for each one's call, its result and some words."""
TRANSCRIPT_SIZE = 200 * 1024**2
"""Of one run: the characters of its lines and diffs, and the bytes of its pictures."""
_OF_A_TRANSCRIPT = ("transcripts", "transcript_sizes", "calls", "call_edits", "call_pictures", "changed_files")
STATE_BYTES = 1024**3
"""Past this size of the state, each new transcript displaces the oldest. No clock decides, since one can jump."""
_DISPLACED_AT_ONCE = 20
_USAGE = "count(*), total(tokens), total(cost), count(*) - count(cost), total(cached_tokens)"
_NOT_REFUSED = "(tokens IS NOT 0 OR cost IS NOT 0)"
"""The opposite of `Run.was_refused`."""


class Said(StrEnum):
    BRIEFING = "briefing"
    MESSAGE = "message"
    TOOL_CALL = "tool_call"
    TOOL_RESULT = "tool_result"
    OUTPUT = "output"
    NOTE = "note"
    STEERING = "steering"
    """What someone wrote during the run, at the moment when its model had been given it."""


OF_A_CALL = (Said.TOOL_CALL, Said.TOOL_RESULT)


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
    cached_tokens: int = 0
    """They are among the tokens."""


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
    where = having(**equal, status=statuses)
    order = "number DESC" if newest else _LONGEST_WAITING
    return _select(db, f"{where.sql} ORDER BY {order} LIMIT ? OFFSET ?", *where.params, limit or -1, offset)


def queued(db: sqlite3.Connection, agent_ids: Iterable[str], now: str, limit: int = -1) -> list[Run]:
    """Those whose time has come, longest waiting first."""
    where = having(status=RunStatus.QUEUED) & among("agent_id", agent_ids)
    return _select(
        db, f"{where.sql} AND not_before <= ? ORDER BY {_LONGEST_WAITING} LIMIT ?", *where.params, now, limit
    )


def queued_but_retries(db: sqlite3.Connection, of: Iterable[str], limit: int) -> tuple[list[Run], int]:
    """Those that take up none of these runs, longest waiting first, and how many there are in all."""
    where = having(status=RunStatus.QUEUED) & ~among("resumes", of)
    total = db.execute(f"SELECT count(*) FROM runs WHERE {where.sql}", where.params).fetchone()[0]
    return _select(db, f"{where.sql} ORDER BY {_LONGEST_WAITING} LIMIT ?", *where.params, limit or -1), total


def queued_tests(db: sqlite3.Connection) -> list[Run]:
    """The plus keeps SQLite from reading every errand that there ever was."""
    return _select(db, f"status = 'queued' AND +item_id = '' AND +errand = '' ORDER BY {_LONGEST_WAITING}")


def of_errand(db: sqlite3.Connection, errand: str, limit: int) -> list[Run]:
    """Newest first."""
    return _select(db, f"{_OF_ERRAND} ORDER BY number DESC LIMIT ?", errand, limit)


def of_firing(db: sqlite3.Connection, firing: Firing) -> list[Run]:
    """Oldest first. Runs on items that they set off share the chain, and are left out."""
    return _select(db, "chain = ? AND +errand = ? ORDER BY number", firing.id, errand_of(firing.routine))


def last_started(db: sqlite3.Connection, agent_id: str, limit: int = 1, *statuses: RunStatus) -> list[Run]:
    where = having(**{"agent_id": agent_id, "+status": statuses})  # The plus keeps SQLite on runs_agent_started.
    return _select(db, f"{where.sql} AND started NOT NULL ORDER BY started DESC LIMIT ?", *where.params, limit)


def started_since(db: sqlite3.Connection, moment: str) -> list[Run]:
    return _select(db, "started > ?", moment)


def failed_last(db: sqlite3.Connection, since: str) -> dict[str, str]:
    """The ids of those that failed after `since` and that no run has followed, newest first, each with its item's."""
    return dict(db.execute(_FAILED_LAST, (since,)).fetchall())


def items_with_unended(db: sqlite3.Connection) -> list[str]:
    """The ids of the items that have a run waiting or under way."""
    unended = having(status=(RunStatus.QUEUED, RunStatus.HELD, RunStatus.RUNNING))
    return [row[0] for row in db.execute(f"SELECT item_id FROM runs WHERE {unended.sql}", unended.params)]


def any_started(db: sqlite3.Connection) -> bool:
    """A test of a connection does not count."""
    return bool(_select(db, "started > '' AND (+item_id != '' OR +errand != '') LIMIT 1"))


def last_in_a_folder(db: sqlite3.Connection, run: Run) -> Run | None:
    """The latest run of the same agent on the same work that had a sandbox or was a command."""
    work = _OF_ERRAND if run.errand else "item_id = ?"
    latest = "+agent_id = ? AND started NOT NULL AND (sandboxed OR runtime = ?) ORDER BY number DESC LIMIT 1"
    found = _select(db, f"{work} AND {latest}", run.errand or run.item_id, run.agent_id, Runtime.COMMAND)
    return next(iter(found), None)


def any_started_on_an_item(db: sqlite3.Connection) -> bool:
    return bool(_select(db, "started NOT NULL AND item_id != '' LIMIT 1"))


def any_started_on(db: sqlite3.Connection, item_id: str) -> bool:
    return bool(_select(db, "item_id = ? AND +started NOT NULL LIMIT 1", item_id))


def ended_without_receipt(db: sqlite3.Connection, where: Condition) -> list[Run]:
    return _select(db, f"{_UNRECEIPTED} AND ended NOT NULL AND ({where.sql})", *where.params)


def unjudged(db: sqlite3.Connection) -> list[Run]:
    """The ended runs of firings that have no verdict yet, oldest first."""
    return _select(db, f"{_UNRECEIPTED} AND ended NOT NULL AND {_LACKS_VERDICT} ORDER BY number")


def ready_for_receipt(db: sqlite3.Connection, limit: int) -> list[Run]:
    """Those that have ended and need no verdict, and those on an item that have a session's link. Oldest first."""
    ready = f"(ended NOT NULL OR (link NOT NULL AND errand = '')) AND NOT ({_LACKS_VERDICT})"
    return _select(db, f"{_UNRECEIPTED} AND {ready} ORDER BY number LIMIT ?", limit)


def unended_ids(db: sqlite3.Connection) -> list[str]:
    return [row[0] for row in db.execute("SELECT id FROM runs WHERE ended IS NULL")]


def agent_ids(db: sqlite3.Connection, *statuses: RunStatus) -> set[str]:
    where = having(status=statuses)
    return {row[0] for row in db.execute(f"SELECT DISTINCT agent_id FROM runs WHERE {where.sql}", where.params)}


def first_due(db: sqlite3.Connection) -> str | None:
    """The earliest moment at which a queued run may start."""
    due: str | None = db.execute("SELECT min(not_before) FROM runs WHERE status = 'queued'").fetchone()[0]
    return due


def has_ended(db: sqlite3.Connection, run_id: str) -> bool:
    return bool(db.execute("SELECT 1 FROM runs WHERE id = ? AND ended IS NOT NULL", (run_id,)).fetchone())


def count_by_status(db: sqlite3.Connection) -> dict[str, int]:
    return dict.fromkeys(RunStatus, 0) | dict(db.execute("SELECT status, count(*) FROM runs GROUP BY status"))


def count(db: sqlite3.Connection, *statuses: RunStatus, **equal: str) -> int:
    where = having(**equal, status=statuses)
    return int(db.execute(f"SELECT count(*) FROM runs WHERE {where.sql}", where.params).fetchone()[0])


def running(db: sqlite3.Connection, agent_id: str) -> list[Run]:
    return find(db, RunStatus.RUNNING, agent_id=agent_id)


def parallel(db: sqlite3.Connection, agent_id: str) -> int:
    """How many runs the agent may have at once."""
    connection = CONNECTIONS.get(db, agent_id)
    return connection.parallel if connection else 1


def keys_are_clients(db: sqlite3.Connection, agent_id: str) -> bool:
    """Whether each of the agent's keys has runs of its own. That lasts while runs go on from when it had more slots."""
    if parallel(db, agent_id) > 1:
        return True
    latest = last_started(db, agent_id, 2)
    return any(one.key_id != run.key_id and one.overlaps(run) for run in running(db, agent_id) for one in latest)


def acted_in(db: sqlite3.Connection, agent_id: str, named: str | None = None) -> Run | None:
    """The run that an agent's commit belongs to. Its trailer names it, unless it was made by hand."""
    if run := get(db, named):
        return run
    under_way = running(db, agent_id)
    return under_way[0] if len(under_way) == 1 else None


def of_key(db: sqlite3.Connection, agent_id: str, key_id: str | None) -> Run | None:
    """The run that a call with the agent's key belongs to: the one under way, or else its last.

    Of an agent with several slots, only the runs that were pulled with that key count. Where two of those were under
    way together, nothing tells whose call this is."""
    if not keys_are_clients(db, agent_id):
        under_way = running(db, agent_id) or last_started(db, agent_id)
        return under_way[0] if len(under_way) == 1 else None
    own = "agent_id = ? AND key_id IS ? AND started NOT NULL"
    latest = _select(db, f"{own} ORDER BY started DESC LIMIT ?", agent_id, key_id, 2 * parallel(db, agent_id))
    others = (*latest[1:], *(run for run in running(db, agent_id) if run.key_id == key_id and run not in latest))
    return latest[0] if latest and not any(map(latest[0].overlaps, others)) else None


def usage(db: sqlite3.Connection, since: str, **equal: str) -> Usage:
    """Of the runs that started after `since`, but for those that the provider refused."""
    where = having(**equal)
    query = f"SELECT {_USAGE} FROM runs WHERE started > ? AND {_NOT_REFUSED} AND {where.sql}"
    row = db.execute(query, (since, *where.params)).fetchone()
    return _usage_in(row)


def usage_by_agent(db: sqlite3.Connection, since: str) -> dict[str, Usage]:
    """By the agent's id. The plus keeps SQLite from reading each agent's whole past."""
    query = f"SELECT {_USAGE}, agent_id FROM runs WHERE started > ? AND {_NOT_REFUSED} GROUP BY +agent_id"
    return {row["agent_id"]: _usage_in(row) for row in db.execute(query, (since,))}


def oldest_needed_for(db: sqlite3.Connection, amount: float, unit: str, since: str, **equal: str) -> str | None:
    """Counting back from the newest, when the run started with which `usage` reaches that amount of its `unit`."""
    where, each = having(**equal), {"runs": "1", "tokens": "tokens", "dollars": "cost"}[unit]
    sums = f"SELECT started, total({each}) OVER (ORDER BY started DESC) AS used FROM runs"
    query = f"SELECT max(started) FROM ({sums} WHERE started > ? AND {_NOT_REFUSED} AND {where.sql}) WHERE used >= ?"
    started: str | None = db.execute(query, (since, *where.params, amount)).fetchone()[0]
    return started


def usage_by_runtime(db: sqlite3.Connection) -> dict[str, Usage]:
    """Of every run that has ended."""
    rows = db.execute(f"SELECT {_USAGE}, runtime FROM runs WHERE ended NOT NULL GROUP BY runtime")
    return {row["runtime"]: _usage_in(row) for row in rows}


def _usage_in(row: sqlite3.Row) -> Usage:
    return Usage(row[0], int(row[1]), row[2], row[3], int(row[4]))


def items_in_chain(db: sqlite3.Connection, chain: str) -> set[str]:
    query = f"SELECT item_id FROM runs WHERE chain = ? AND item_id != '' AND started NOT NULL AND {_NOT_REFUSED}"
    return {row[0] for row in db.execute(query, (chain,))}


def record(
    db: sqlite3.Connection, run_id: str, time: str, kind: Said, text: str, *, is_awaited: bool = False
) -> int | None:
    """The caller has masked the text. Returns the line's number, if it is kept.

    A run that says too much keeps its start, its notes, and the result that a call in its start awaits."""
    with atomic(db):
        if not (last := last_line(db, run_id)):
            _make_room(db)
        kept = well_formed(text[:LINE_CHARS])
        is_exempt = is_awaited or kind in (Said.NOTE, Said.STEERING)
        fits = (last < MOST_LINES and takes_more(db, run_id, len(kept))) or is_exempt
        if not fits:
            filled = "INSERT INTO transcript_sizes VALUES (?1, ?2) ON CONFLICT DO UPDATE SET size = ?2 WHERE size < ?2"
            if not db.execute(filled, (run_id, TRANSCRIPT_SIZE + 1)).rowcount:
                return None
            kind, kept = Said.NOTE, "The rest of the output is not kept."
        db.execute("INSERT INTO transcripts VALUES (?, ?, ?, ?, ?)", (run_id, last + 1, time, kind, kept))
        return last + 1 if fits else None


def is_full(db: sqlite3.Connection, run_id: str) -> bool:
    """Whether its transcript has said that it keeps no more."""
    query = "SELECT 1 FROM transcript_sizes WHERE run_id = ? AND size > ?"
    return bool(db.execute(query, (run_id, TRANSCRIPT_SIZE)).fetchone())


def takes_more(db: sqlite3.Connection, run_id: str, size: int, most: int | None = None) -> bool:
    """Whether its transcript has room for that, which then counts as used."""
    grown = (
        "INSERT INTO transcript_sizes VALUES (?1, ?2) ON CONFLICT DO UPDATE SET size = size + ?2 WHERE size + ?2 <= ?3"
    )
    return bool(db.execute(grown, (run_id, size, most or TRANSCRIPT_SIZE)).rowcount)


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
            _erase(db, [run["run_id"]])
            note = "This transcript was removed, to make room for newer ones."
            db.execute("INSERT INTO transcripts VALUES (?, 1, ?, ?, ?)", (*run, Said.NOTE, note))


def _erase(db: sqlite3.Connection, run_ids: list[str]) -> None:
    for table in _OF_A_TRANSCRIPT:
        db.executemany(f"DELETE FROM {table} WHERE run_id = ?", zip(run_ids))


def last_line(db: sqlite3.Connection, run_id: str) -> int:
    return int(db.execute("SELECT max(number) FROM transcripts WHERE run_id = ?", (run_id,)).fetchone()[0] or 0)


def transcript(db: sqlite3.Connection, run_id: str, after: int = 0, limit: int = -1) -> list[TranscriptLine]:
    query = "SELECT number, time, kind, text FROM transcripts WHERE run_id = ? AND number > ? ORDER BY number LIMIT ?"
    return [TranscriptLine(row[0], row[1], Said(row[2]), row[3]) for row in db.execute(query, (run_id, after, limit))]


def last_message(db: sqlite3.Connection, run_id: str) -> str | None:
    query = "SELECT text FROM transcripts WHERE run_id = ? AND kind = ? ORDER BY number DESC LIMIT 1"
    return next((row[0] for row in db.execute(query, (run_id, Said.MESSAGE))), None)


def last_words(db: sqlite3.Connection, run_id: str) -> str | None:
    """The message that its transcript ends with, if it does."""
    latest = "SELECT kind, text FROM transcripts WHERE run_id = ? ORDER BY number DESC LIMIT 1"
    return next((text for kind, text in db.execute(latest, (run_id,)) if kind == Said.MESSAGE), None)


def forget_words(db: sqlite3.Connection, errand: str) -> list[str]:
    """Everything that was said in an errand's runs goes, and the runs stay. Returns their ids."""
    cleared = f"UPDATE runs SET prompt = NULL, reply = NULL WHERE {_OF_ERRAND} RETURNING id"
    ids = [row[0] for row in db.execute(cleared, (errand,))]
    _erase(db, ids)
    db.executemany("DELETE FROM records WHERE kind = ? AND key = ?", ((PROGRESS.kind, run_id) for run_id in ids))
    return ids


def _select(db: sqlite3.Connection, condition: str, *params: object) -> list[Run]:
    rows = db.execute(f"SELECT {', '.join(_COLUMNS)} FROM runs WHERE {condition}", params)
    return [typed(Run, dict(row) | {"reasons": json.loads(row["reasons"])}) for row in rows]
