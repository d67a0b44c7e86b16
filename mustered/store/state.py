"""The server's state: what no commit may grant or read. Unlike the index, it cannot be rebuilt."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from mustered.model.errors import MusteredError
from mustered.model.names import new_id, slugify
from mustered.store import database, pool, presence
from mustered.store.failures import explained
from mustered.store.workspace import Workspace

MIGRATIONS = sorted(Path(__file__).with_name("migrations").glob("*.sql"))
"""Append only: a stored state has run the first `PRAGMA user_version` of these."""


def file(workspace: Workspace) -> Path:
    return workspace.private_path("state.db")


def connect(workspace: Workspace) -> sqlite3.Connection:
    presence.require(workspace.git_dir)
    return open_file(file(workspace))


@contextmanager
def opened(workspace: Workspace) -> Iterator[sqlite3.Connection]:
    presence.require(workspace.git_dir)
    path = file(workspace)
    with pool.borrowed(path, lambda: open_file(path)) as db:
        if database.version(db) != len(MIGRATIONS):  # Another Mustered has upgraded it since.
            _migrate(db, path)
        yield db


def open_file(path: Path) -> sqlite3.Connection:
    try:
        with explained(path):
            db = database.connect(path, 0o600)
            if database.version(db) != len(MIGRATIONS):
                _migrate(db, path)
    except sqlite3.DatabaseError as error:
        raise damaged(path, error) from None
    return db


def damaged(path: Path, error: BaseException | None) -> MusteredError:
    hint = "restore a backup with --replace; deleting it keeps the board, and loses keys, sign-ins and queued runs"
    return MusteredError(f"{path} cannot be opened: {error}", hint=hint)


def copy(source: Path, target: Path) -> None:
    """Whole and as of one moment, while others write. Only its owner can read a new copy."""
    target.touch(mode=0o600)
    with closing(sqlite3.connect(source)) as original, closing(sqlite3.connect(target)) as duplicate:
        original.backup(duplicate)


def _migrate(db: sqlite3.Connection, path: Path) -> None:
    """All or nothing, and a copy stays for going back to the earlier Mustered."""
    with database.atomic(db):
        applied = database.version(db)
        if applied > len(MIGRATIONS):
            raise MusteredError("the server's state was written by a newer Mustered", hint="upgrade Mustered")
        if 0 < applied < len(MIGRATIONS):
            copy(path, path.with_name(f"state-{applied}.db"))
        for script in MIGRATIONS[applied:]:
            try:
                run_migration(db, script)
            except sqlite3.DatabaseError as error:
                hint = "nothing was changed, so the Mustered that ran before still works"
                raise MusteredError(f"{path} cannot be upgraded: {script.stem}: {error}", hint=hint) from None
        db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")


def run_migration(db: sqlite3.Connection, script: Path) -> None:
    from hashlib import sha256

    db.create_function("digest", 1, lambda text: sha256(text.encode()).hexdigest()[:16])
    database.run_script(db, script.read_text())


def installation(db: sqlite3.Connection) -> str:
    """This clone's name, made on first use."""
    if not database.get_meta(db, "installation"):
        db.execute("INSERT OR IGNORE INTO meta VALUES ('installation', ?)", (_new_name(),))
    return database.get_meta(db, "installation") or ""


def rename(db: sqlite3.Connection) -> str:
    database.set_meta(db, "installation", name := _new_name())
    return name


def _new_name() -> str:
    return f"{slugify(os.uname().nodename.partition('.')[0], 'host')[:20]}-{new_id(4)}"
