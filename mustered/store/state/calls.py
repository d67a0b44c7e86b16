"""What ties a transcript's lines into steps: each call's result, and the edits and pictures that came of it."""

import binascii
import re
import sqlite3
from collections.abc import Iterable
from contextlib import suppress

from mustered.model.frozen import frozen
from mustered.model.steps import ChangedFile, Edit
from mustered.store.disk.sqlite import atomic
from mustered.store.state import runs
from mustered.store.state.runs import LINE_CHARS, Said, TranscriptLine, well_formed

MOST_PICTURES = 4
PICTURE_BYTES = 2 * 1024**2
"""Of one step, and of each. They fit in a worker's message."""
MOST_EDITS = 100
"""Of one step, the files whose diffs are kept."""
_PICTURE_TYPES = re.compile(
    rb"(?P<png>\x89PNG\r\n\x1a\n)|(?P<jpeg>\xff\xd8\xff)|(?P<gif>GIF8[79]a)|(?P<webp>RIFF.{4}WEBP)", re.DOTALL
)
"""What a tool says that it sent does not count. An SVG could hold a script."""
_RESULT_CHARS = 2000
"""Enough to tell how a call ended."""
_OF_LINE = "run_id = line.run_id AND number = line.number"
_ROWS = f"""
    SELECT line.number, line.time, line.kind, CASE line.kind WHEN '{Said.BRIEFING}' THEN '' ELSE line.text END,
        call_id NOT NULL, answer.time, substr(answer.text, 1, {_RESULT_CHARS}), failed, exit_code,
        (SELECT total(added) FROM call_edits WHERE {_OF_LINE}),
        (SELECT total(removed) FROM call_edits WHERE {_OF_LINE}),
        (SELECT count(*) FROM call_pictures WHERE {_OF_LINE})
    FROM transcripts AS line
    LEFT JOIN calls ON calls.run_id = line.run_id AND calls.number = line.number
    LEFT JOIN transcripts AS answer ON answer.run_id = line.run_id AND answer.number = calls.result
    WHERE line.run_id = ?
        AND NOT EXISTS (SELECT 1 FROM calls INDEXED BY calls_result WHERE run_id = line.run_id AND result = line.number)
"""


@frozen
class Entry:
    """A line as a runtime reports it."""

    kind: Said
    text: str
    call_id: str = ""
    """Shared by a call and its result. No other call that waits for a result has it."""
    failed: bool = False
    exit_code: int | None = None
    edits: tuple[Edit, ...] = ()
    pictures: tuple[str, ...] = ()
    """In base64."""


@frozen
class Row:
    """A line that begins a step, with the start of its result if it is a call. A briefing comes without its text."""

    line: TranscriptLine
    expects_result: bool
    answered: str | None
    result: str | None
    failed: bool
    exit_code: int | None
    added: int
    removed: int
    pictures: int


def keep(db: sqlite3.Connection, run_id: str, time: str, entry: Entry) -> None:
    """The caller has masked it. A call that is reported again before its result takes the place of the first."""
    if entry.kind is Said.OUTPUT and runs.is_full(db, run_id):
        return  # A command that prints without end must not keep others from writing.
    with atomic(db):
        waiting = "SELECT number FROM calls INDEXED BY calls_result WHERE run_id = ? AND result IS NULL AND call_id = ?"
        call = (
            _one(db, waiting, run_id, call_id := well_formed(entry.call_id)) if entry.kind in runs.OF_A_CALL else None
        )
        if call and entry.kind is Said.TOOL_CALL:
            text = well_formed(entry.text[:LINE_CHARS])
            db.execute("UPDATE transcripts SET text = ? WHERE run_id = ? AND number = ?", (text, run_id, call))
        elif number := runs.record(db, run_id, time, entry.kind, entry.text, is_awaited=bool(call)):
            if entry.kind is Said.TOOL_CALL:
                db.execute("INSERT INTO calls (run_id, number, call_id) VALUES (?, ?, ?)", (run_id, number, call_id))
            elif call:
                ended = "UPDATE calls SET result = ?, failed = ?, exit_code = ? WHERE run_id = ? AND number = ?"
                db.execute(ended, (number, entry.failed, entry.exit_code, run_id, call))
                _add_edits(db, run_id, call, entry.edits)
                _add_pictures(db, run_id, call, entry.pictures)


def note_edit(db: sqlite3.Connection, run_id: str, edit: Edit) -> None:
    """For the call that the run is making, if it keeps a transcript."""
    latest = (
        "SELECT number FROM (SELECT * FROM calls WHERE run_id = ? ORDER BY number DESC LIMIT 1) WHERE result IS NULL"
    )
    if call := _one(db, latest, run_id):
        with atomic(db):
            _add_edits(db, run_id, call, [edit])


def _add_edits(db: sqlite3.Connection, run_id: str, number: int, edits: Iterable[Edit]) -> None:
    summed = "ON CONFLICT (run_id, path) DO UPDATE SET added = added + ?3, removed = removed + ?4"
    for place, edit in enumerate(edits):
        patch = edit.patch if len(edit.patch) <= LINE_CHARS else edit.patch[:LINE_CHARS].rpartition("\n")[0]
        patch = well_formed(patch) if place < MOST_EDITS and runs.takes_more(db, run_id, len(patch)) else ""
        file = (well_formed(edit.path), edit.added, edit.removed)
        db.execute("INSERT INTO call_edits VALUES (?, ?, ?, ?, ?, ?)", (run_id, number, *file, patch))
        db.execute(f"INSERT INTO changed_files VALUES (?1, ?2, ?3, ?4) {summed}", (run_id, *file))


def _add_pictures(db: sqlite3.Connection, run_id: str, number: int, pictures: Iterable[str]) -> None:
    """They may fill half of a transcript's room, so that they never cost it its words."""
    for picture in within_limits(pictures):
        with suppress(ValueError):
            kind = _PICTURE_TYPES.match(data := binascii.a2b_base64(picture))
            if kind and runs.takes_more(db, run_id, len(data), runs.TRANSCRIPT_SIZE // 2):
                values = (run_id, number, f"image/{kind.lastgroup}", data)
                db.execute("INSERT INTO call_pictures VALUES (?, ?, ?, ?)", values)


def within_limits(pictures: Iterable[str]) -> tuple[str, ...]:
    return tuple(picture for picture in pictures if len(picture) * 3 // 4 <= PICTURE_BYTES)[:MOST_PICTURES]


def rows(db: sqlite3.Connection, run_id: str, after: int, through: int) -> list[Row]:
    query = f"{_ROWS} AND line.number > ? AND line.number <= ? ORDER BY line.number"
    return [_row(found) for found in db.execute(query, (run_id, after, through))]


def last_row(db: sqlite3.Connection, run_id: str) -> Row | None:
    found = db.execute(f"{_ROWS} ORDER BY line.number DESC LIMIT 1", (run_id,)).fetchone()
    return _row(found) if found else None


def _row(found: sqlite3.Row) -> Row:
    number, time, kind, text, expects, answered, result, failed, exit_code, added, removed, pictures = found
    line = TranscriptLine(number, time, Said(kind), text)
    return Row(line, bool(expects), answered, result, bool(failed), exit_code, int(added), int(removed), pictures)


def result(db: sqlite3.Connection, run_id: str, number: int) -> str | None:
    answer = "SELECT result FROM calls WHERE run_id = ?1 AND number = ?2"
    found = db.execute(f"SELECT text FROM transcripts WHERE run_id = ?1 AND number = ({answer})", (run_id, number))
    return next((row[0] for row in found), None)


def edits(db: sqlite3.Connection, run_id: str, number: int) -> list[Edit]:
    query = "SELECT path, patch, added, removed FROM call_edits WHERE run_id = ? AND number = ? ORDER BY rowid"
    return [Edit(*row) for row in db.execute(query, (run_id, number))]


def picture(db: sqlite3.Connection, run_id: str, number: int, place: int) -> tuple[str, bytes] | None:
    """Its media type and its bytes. The first has the place 1."""
    query = "SELECT type, data FROM call_pictures WHERE run_id = ? AND number = ? ORDER BY rowid LIMIT 1 OFFSET ?"
    return next(((kind, data) for kind, data in db.execute(query, (run_id, number, place - 1))), None)


def changed_files(db: sqlite3.Connection, run_id: str) -> list[ChangedFile]:
    query = "SELECT path, added, removed FROM changed_files WHERE run_id = ? ORDER BY path"
    return [ChangedFile(*row) for row in db.execute(query, (run_id,))]


def _one(db: sqlite3.Connection, query: str, *params: object) -> int | None:
    return next((row[0] for row in db.execute(query, params)), None)
