"""The index of errands' receipts and of those with a journal. Like the timeline's, it is built on first use."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from mustered.model.names import link_id
from mustered.model.runs import Receipt
from mustered.store import json_rows
from mustered.store.conditions import Condition
from mustered.store.disk.sqlite import atomic, get_meta, open_cache, set_meta
from mustered.store.git import git
from mustered.store.index import index
from mustered.store.index.search_text import searchable
from mustered.store.index.snapshot import Snapshot
from mustered.store.workspace import Workspace

_SCHEMA = """
CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT);
CREATE TABLE receipts (
    row INTEGER PRIMARY KEY, path TEXT UNIQUE, id TEXT, started TEXT, agent TEXT, errand TEXT, item_id TEXT,
    has_journal INTEGER, sentry TEXT, data TEXT
);
CREATE INDEX receipts_errand ON receipts (errand, started);
CREATE INDEX receipts_started ON receipts (started);
CREATE VIRTUAL TABLE search USING fts5 (journal, tokenize = 'unicode61 remove_diacritics 2')
"""


def with_sentry_line(errand: str, since: str) -> Condition:
    return Condition("errand = ? AND started > ? AND sentry NOT NULL", (errand, since))


def latest(db: sqlite3.Connection, where: Condition, limit: int, offset: int = 0) -> list[Receipt]:
    query = f"SELECT data FROM receipts WHERE {where.sql} ORDER BY started DESC, id LIMIT ? OFFSET ?"
    return [
        json_rows.typed(Receipt, json_rows.load(row[0]))
        for row in db.execute(query, (*where.params, limit or -1, offset))
    ]


def count(db: sqlite3.Connection, where: Condition) -> int:
    return int(db.execute(f"SELECT count(*) FROM receipts WHERE {where.sql}", where.params).fetchone()[0])


@contextmanager
def current(workspace: Workspace, view: Snapshot) -> Iterator[sqlite3.Connection]:
    with open_cache(index.cache_path(workspace, "receipts"), _SCHEMA) as db:
        head = view.head
        db.execute("BEGIN")
        if get_meta(db, "head") == head:
            yield db
            return
        db.rollback()
        with atomic(db):
            # Few commits touch a receipt, and asking git is far cheaper than loading pygit2 to find that out.
            runs = git.run(workspace.git_dir, "ls-tree", head, "runs")
            if get_meta(db, "runs") != runs:
                _move_to(workspace, db, head)
            set_meta(db, "runs", runs)
            set_meta(db, "head", head)
            yield db


def _move_to(workspace: Workspace, db: sqlite3.Connection, head: str) -> None:
    from mustered.files import content, paths
    from mustered.files.errors import Unreadable
    from mustered.store.git.objects import Objects

    objects, indexed = Objects(workspace.git_dir), get_meta(db, "head")
    if not (indexed and objects.has(indexed)):
        indexed = None
        db.execute("DELETE FROM receipts")
        db.execute("DELETE FROM search")
    for delta in objects.diff(indexed, head, under="runs"):
        for gone in db.execute("DELETE FROM receipts WHERE path = ? RETURNING row", (delta.path,)).fetchall():
            db.execute("DELETE FROM search WHERE rowid = ?", tuple(gone))
        place = paths.classify(delta.path)
        with suppress(Unreadable):  # The timeline says that it broke.
            data = objects.text_file(delta.new) if delta.new else b""
            # Most receipts are of neither kind, and are not worth parsing.
            if place and (b"\nerrand:" in data or b"\nwhy:" in data):
                receipt = content.read(delta.path, place, data)
                assert isinstance(receipt, Receipt)
                _add(db, delta.path, receipt)


def _add(db: sqlite3.Connection, path: str, receipt: Receipt) -> None:
    journal = receipt.verdict.journal
    about = (receipt.id, receipt.started, receipt.agent, receipt.errand, link_id(receipt.item))
    values = (path, *about, journal is not None, receipt.verdict.sentry, json_rows.dump(receipt))
    row = db.execute("INSERT INTO receipts VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)", values).lastrowid
    if journal:
        texts = (receipt.subject, journal.why, journal.hypothesis, journal.findings, *journal.decisions)
        db.execute(
            "INSERT INTO search (rowid, journal) VALUES (?, ?)", (row, searchable("\n".join(filter(None, texts))))
        )
