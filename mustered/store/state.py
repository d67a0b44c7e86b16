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
        created TEXT, expires TEXT
    );
    CREATE TABLE runs (
        number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT UNIQUE, status TEXT,
        agent_id TEXT, agent TEXT, item_id TEXT, ref TEXT, reasons TEXT,
        queued TEXT, not_before TEXT, after_run TEXT,
        started TEXT, expires TEXT, session TEXT, briefed_from TEXT, ended TEXT, reply TEXT
    );
    CREATE INDEX runs_agent ON runs (status, agent_id);
    CREATE INDEX runs_item ON runs (item_id, agent_id);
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
