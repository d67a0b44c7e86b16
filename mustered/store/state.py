"""The server's state: what no commit may grant or read. Unlike the index, it cannot be rebuilt."""

import os
import sqlite3

from mustered.model.errors import MusteredError
from mustered.model.names import new_id, slugify
from mustered.store import database
from mustered.store.workspace import Workspace

MIGRATIONS = (
    """
    CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT);
    CREATE TABLE credentials (
        id TEXT PRIMARY KEY, digest TEXT UNIQUE, kind TEXT, member_id TEXT, handle TEXT, name TEXT,
        created TEXT, expires TEXT, run_id TEXT
    );
    CREATE TABLE runs (
        number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT UNIQUE, status TEXT,
        agent_id TEXT, agent TEXT, item_id TEXT, ref TEXT, reasons TEXT,
        queued TEXT, not_before TEXT, chain TEXT, after_run TEXT, resumes TEXT,
        runtime TEXT, session TEXT, briefed_from TEXT, started TEXT, expires TEXT,
        handed_over TEXT, reached TEXT, finished TEXT, ended TEXT,
        steps INTEGER, tokens INTEGER, cost REAL, link TEXT, reply TEXT, note TEXT, receipt TEXT
    );
    CREATE INDEX runs_started ON runs (started);
    CREATE INDEX runs_chain ON runs (chain);
    CREATE INDEX runs_unreceipted ON runs (number) WHERE started NOT NULL AND item_id != '' AND receipt IS NOT status;
    CREATE INDEX runs_agent ON runs (status, agent_id);
    CREATE INDEX runs_item ON runs (item_id, agent_id);
    CREATE TABLE transcripts (run_id TEXT, number INTEGER, time TEXT, kind TEXT, text TEXT, UNIQUE (run_id, number));
    CREATE TABLE approvals (
        id TEXT PRIMARY KEY, run_id TEXT, tool TEXT, arguments TEXT, asked TEXT, decision TEXT, decided_by TEXT
    );
    CREATE INDEX approvals_run ON approvals (run_id);
    CREATE TABLE records (kind TEXT, key TEXT, data TEXT, secret BLOB, PRIMARY KEY (kind, key));
    CREATE TABLE movements (item_id TEXT PRIMARY KEY, moved TEXT) WITHOUT ROWID;
    CREATE TABLE seen_actions (id TEXT PRIMARY KEY) WITHOUT ROWID;
    CREATE TABLE notices (
        id INTEGER PRIMARY KEY AUTOINCREMENT, member_id TEXT, key TEXT, kind TEXT, text TEXT, item_id TEXT,
        created TEXT, read INTEGER DEFAULT 0, UNIQUE (member_id, key)
    )
    """,
)
"""Append only: a stored state has run the first `PRAGMA user_version` of these."""


def connect(workspace: Workspace) -> sqlite3.Connection:
    path = workspace.private / "state.db"
    if not path.exists():
        path.touch(mode=0o600)
    try:
        db = database.connect(path)
        if database.version(db) != len(MIGRATIONS):
            _migrate(db)
    except sqlite3.DatabaseError as error:
        hint = "restore it from a backup; deleting it keeps the board, and loses keys, sign-ins and queued runs"
        raise MusteredError(f"{path} cannot be opened: {error}", hint=hint) from None
    return db


def _migrate(db: sqlite3.Connection) -> None:
    with database.atomic(db):
        applied = database.version(db)
        if applied > len(MIGRATIONS):
            raise MusteredError("the server's state was written by a newer Mustered", hint="upgrade Mustered")
        for script in MIGRATIONS[applied:]:
            database.run_script(db, script)
        db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")


def installation(db: sqlite3.Connection) -> str:
    """This clone's name, made on first use."""
    if not database.get_meta(db, "installation"):
        name = f"{slugify(os.uname().nodename.partition('.')[0], 'host')[:20]}-{new_id(4)}"
        db.execute("INSERT OR IGNORE INTO meta VALUES ('installation', ?)", (name,))
    return database.get_meta(db, "installation") or ""
