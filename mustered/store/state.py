"""The server's state: what no commit may grant or read. Unlike the index, it cannot be rebuilt."""

import os
import sqlite3
from pathlib import Path

from mustered.model.errors import MusteredError
from mustered.model.names import new_id, slugify
from mustered.store import database
from mustered.store.workspace import Workspace

MIGRATIONS = sorted(Path(__file__).with_name("migrations").glob("*.sql"))
"""Append only: a stored state has run the first `PRAGMA user_version` of these."""


def file(workspace: Workspace) -> Path:
    return workspace.private / "state.db"


def connect(workspace: Workspace) -> sqlite3.Connection:
    path = file(workspace)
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
            database.run_script(db, script.read_text())
        db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")


def installation(db: sqlite3.Connection) -> str:
    """This clone's name, made on first use."""
    if not database.get_meta(db, "installation"):
        name = f"{slugify(os.uname().nodename.partition('.')[0], 'host')[:20]}-{new_id(4)}"
        db.execute("INSERT OR IGNORE INTO meta VALUES ('installation', ?)", (name,))
    return database.get_meta(db, "installation") or ""
