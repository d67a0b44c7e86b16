"""The server's state: what no commit may grant or read. Unlike the index, it cannot be rebuilt."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path

from mustered.model.errors import MusteredError
from mustered.model.names import new_id, slugify
from mustered.store.disk import connection_pool, moved_workspace, sqlite
from mustered.store.disk.disk_errors import ReadOnly, explained
from mustered.store.disk.read_only import is_read_only
from mustered.store.state import copied_workspace
from mustered.store.workspace import Workspace

MIGRATIONS = sorted(Path(__file__).with_name("migrations").glob("*.sql"))
"""Append only: a stored state has run the first `PRAGMA user_version` of these."""


def file(workspace: Workspace) -> Path:
    return workspace.private_path("state.db")


def connect(workspace: Workspace) -> sqlite3.Connection:
    moved_workspace.refuse(workspace.git_dir)
    if workspace.is_read_only:
        raise ReadOnly(workspace.private)
    return open_file(file(workspace))


@contextmanager
def opened(workspace: Workspace) -> Iterator[sqlite3.Connection]:
    moved_workspace.refuse(workspace.git_dir)
    path = file(workspace)
    if workspace.is_read_only:
        with closing(_open_to_read(path)) as db:
            yield db
        return
    with connection_pool.borrowed(path, lambda: open_file(path)) as db:
        if sqlite.version(db) != len(MIGRATIONS):  # Another Mustered has upgraded it since.
            _migrate(db, path)
        yield db


def open_file(path: Path) -> sqlite3.Connection:
    try:
        with explained(path):
            db = sqlite.connect(path, 0o600)
            if sqlite.version(db) != len(MIGRATIONS):
                _migrate(db, path)
            _notice_a_move(db, path)
    except sqlite3.DatabaseError as error:
        raise damaged(path, error) from None
    return db


def _open_to_read(path: Path) -> sqlite3.Connection:
    """It refuses every write. A state that is missing, or is another user's, reads as an empty one."""
    try:
        db = sqlite.connect_to_read(path) if os.access(path, os.R_OK) else _without(path)
        if sqlite.version(db) != len(MIGRATIONS) or not sqlite.get_meta(db, "installation"):
            with closing(db) as stored:
                db = sqlite.in_memory(stored)
            _migrate(db, None)
            sqlite.set_meta(db, "installation", sqlite.get_meta(db, "installation") or _new_name())
    except sqlite3.DatabaseError as error:
        raise damaged(path, error) from None
    db.execute("PRAGMA query_only = ON")
    return db


@cache
def _warn_of(path: Path) -> None:
    import logging

    logging.getLogger("mustered").warning(
        "This user cannot read %s, so runs, notices and settings there are left out", path
    )


def _without(path: Path) -> sqlite3.Connection:
    if os.path.lexists(path):
        _warn_of(path)
    return sqlite.in_memory()


def _notice_a_move(db: sqlite3.Connection, path: Path) -> None:
    """A copy becomes an installation of its own, which does not lead."""
    name = sqlite.get_meta(db, "installation")
    if not name or not copied_workspace.is_in_a_workspace(path) or copied_workspace.is_settled(db, path):
        return
    if not copied_workspace.is_copy(db, path, name):
        copied_workspace.settle(db, path, name)
        return
    with sqlite.atomic(db):
        if installation(db) == name:  # Or another process was quicker.
            rename(db)
            copied_workspace.disown(db, name)


def damaged(path: Path, error: BaseException | None) -> MusteredError:
    hint = "restore a backup with --replace; deleting it keeps the board, and loses keys, sign-ins and queued runs"
    return MusteredError(f"{path} cannot be opened: {error}", hint=hint)


def copy(source: Path, target: Path) -> None:
    """Whole and as of one moment, while others write. Only its owner can read a new copy."""
    target.touch(mode=0o600)
    reading = sqlite.connect_to_read(source) if is_read_only(source.parent) else sqlite3.connect(source)
    with closing(reading) as original, closing(sqlite3.connect(target)) as duplicate:
        original.backup(duplicate)


def _migrate(db: sqlite3.Connection, path: Path | None) -> None:
    """All or nothing, and a copy stays for going back to the earlier Mustered."""
    with sqlite.atomic(db):
        applied = sqlite.version(db)
        if applied > len(MIGRATIONS):
            raise MusteredError("the server's state was written by a newer Mustered", hint="upgrade Mustered")
        if path and 0 < applied < len(MIGRATIONS):
            copy(path, path.with_name(f"state-{applied}.db"))
        for script in MIGRATIONS[applied:]:
            try:
                run_migration(db, script)
            except sqlite3.DatabaseError as error:
                hint = "nothing was changed, so the Mustered that ran before still works"
                raise MusteredError(
                    f"{path or 'the state'} cannot be upgraded: {script.stem}: {error}", hint=hint
                ) from None
        db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")


def run_migration(db: sqlite3.Connection, script: Path) -> None:
    from hashlib import sha256

    db.create_function("digest", 1, lambda text: sha256(text.encode()).hexdigest()[:16])
    sqlite.run_script(db, script.read_text())


def is_used(db: sqlite3.Connection) -> bool:
    """Even a read makes an empty state."""
    return any(db.execute(f"SELECT 1 FROM {table}").fetchone() for table in ("credentials", "records", "runs"))


def installation(db: sqlite3.Connection) -> str:
    """This clone's name, made on first use."""
    if not sqlite.get_meta(db, "installation"):
        with sqlite.atomic(db):
            if not sqlite.get_meta(db, "installation"):
                rename(db)
    return sqlite.get_meta(db, "installation") or ""


def rename(db: sqlite3.Connection) -> str:
    sqlite.set_meta(db, "installation", name := _new_name())
    copied_workspace.start_anew(db, name)
    return name


def _new_name() -> str:
    return f"{slugify(os.uname().nodename.partition('.')[0], 'host')[:20]}-{new_id(4)}"
