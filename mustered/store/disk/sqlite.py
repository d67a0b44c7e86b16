"""Opening SQLite files the same way everywhere."""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from mustered.model.errors import Busy
from mustered.store.disk import connection_pool, lock_holders, wait_limits
from mustered.store.disk.disk_errors import corruption, is_busy
from mustered.store.disk.locks import folder_locked

_WAIT_SECONDS = lock_holders.WAIT_SECONDS
_BUILDING_SECONDS = 300
"""Another process may be indexing a long history."""
_TRY_MS = 100
_SMALLEST_PAGE = 512


def connect(path: Path, mode: int = 0o666, within: Path | None = None) -> sqlite3.Connection:
    """A missing file is made with `mode`. Its folder may be missing too, `within` one that lasts."""
    with folder_locked(within or path.parent):
        path.parent.mkdir(exist_ok=True)
        db = _open(path)
        if connection_pool.inode_of(path) is None:
            # The file may have been deleted or emptied while in use. Sharing its log and its mapped memory with those
            # who still have it open would corrupt the new one, and kill their process with SIGBUS.
            db.close()
            for suffix in ("-shm", "-wal", ""):
                Path(f"{path}{suffix}").unlink(missing_ok=True)
            with suppress(FileNotFoundError):  # Its folder is being deleted, which SQLite reports next.
                path.touch(mode)
            db = _open(path)
        try:
            db.execute("PRAGMA journal_mode = WAL")
            db.execute("PRAGMA synchronous = FULL")  # Some builds default to less for WAL.
            db.execute("PRAGMA fullfsync = ON")  # On macOS, a plain sync stops at the drive's cache.
            version(db)  # The first read opens the log.
        except sqlite3.DatabaseError:
            db.close()
            raise
        return db


def in_memory(original: sqlite3.Connection | None = None) -> sqlite3.Connection:
    """A copy, or an empty database."""
    db = _open(":memory:")
    if original:
        original.backup(db)
    return db


def connect_to_read(path: Path) -> sqlite3.Connection:
    """It writes nothing, so the folder may be read-only."""
    # SQLite cannot make a log there. Where there is none, nobody has the file open, and it holds everything.
    return _open(f"{path.as_uri()}?{'mode=ro' if Path(f'{path}-wal').exists() else 'immutable=1'}")


def _open(path: Path | str) -> sqlite3.Connection:
    db = sqlite3.connect(path, timeout=_WAIT_SECONDS, isolation_level=None, check_same_thread=False, uri=True)
    db.row_factory = sqlite3.Row
    return db


@contextmanager
def atomic(db: sqlite3.Connection) -> Iterator[None]:
    """A write transaction. Inside another one it is part of that."""
    if db.in_transaction:
        yield
        return
    begin_writing(db)
    with db:
        yield


@contextmanager
def redoable(db: sqlite3.Connection) -> Iterator[None]:
    """Like `atomic`, for work on the state that is done again if a power cut takes it. So it waits for no sync.

    The log keeps its order, so the next write that is synced makes this one last too."""
    if db.in_transaction:
        yield
        return
    db.execute("PRAGMA synchronous = NORMAL")
    try:
        with atomic(db):
            yield
    finally:
        db.execute("PRAGMA synchronous = FULL")


@contextmanager
def savepoint(db: sqlite3.Connection, name: str) -> Iterator[Callable[[], object]]:
    """Inside a transaction. It gives a function that undoes what has been written since."""
    db.execute(f"SAVEPOINT {name}")
    yield lambda: db.execute(f"ROLLBACK TO {name}")
    db.execute(f"RELEASE {name}")


def begin_writing(db: sqlite3.Connection) -> None:
    """SQLite would wait in silence, and could not be told to give up."""
    db.execute(f"PRAGMA busy_timeout = {_TRY_MS}")
    try:
        if not _begin(db):
            file = file_of(db)
            is_index = file.parent.name.startswith("index-")
            what, seconds = ("the index", _BUILDING_SECONDS) if is_index else ("the state", _WAIT_SECONDS)
            next(None for _ in lock_holders.tries(file.parent, what, seconds) if _begin(db))
            try:
                wait_limits.require_client()
            except Busy:
                db.rollback()
                raise
    finally:
        db.execute(f"PRAGMA busy_timeout = {_WAIT_SECONDS * 1000:.0f}")


def _begin(db: sqlite3.Connection) -> bool:
    try:
        db.execute("BEGIN IMMEDIATE")
    except sqlite3.OperationalError as error:
        if is_busy(error):
            return False
        raise
    return True


def file_of(db: sqlite3.Connection) -> Path:
    return Path(os.fsdecode(db.execute("SELECT CAST(file AS BLOB) FROM pragma_database_list").fetchone()[0]))


def run_script(db: sqlite3.Connection, script: str) -> None:
    """Unlike `executescript`, this stays inside the open transaction."""
    for statement in script.split(";"):
        db.execute(statement)


def version(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def data_version(db: sqlite3.Connection) -> int:
    """It differs once another connection has written."""
    return int(db.execute("PRAGMA data_version").fetchone()[0])


def is_sound(db: sqlite3.Connection) -> bool:
    return bool(db.execute("PRAGMA quick_check").fetchone()[0] == "ok")


def get_meta(db: sqlite3.Connection, key: str) -> str | None:
    row = db.execute("SELECT value FROM meta WHERE key = ?", (key,)).fetchone()
    return row[0] if row else None


def set_meta(db: sqlite3.Connection, key: str, value: str) -> None:
    db.execute("REPLACE INTO meta VALUES (?, ?)", (key, value))


def delete_meta(db: sqlite3.Connection, key: str) -> None:
    db.execute("DELETE FROM meta WHERE key = ?", (key,))


def open_cache(path: Path, schema: str) -> AbstractContextManager[sqlite3.Connection]:
    """A database that can be rebuilt from git. Its caller puts the schema's version in the file's name."""
    with suppress(FileNotFoundError):
        if path.stat().st_size % _SMALLEST_PAGE:  # SQLite would read the missing end as zeros, and so as values.
            raise corruption(f"{path.name} ends in the middle of a page")
    return connection_pool.borrowed(path, lambda: _connect_cache(path, schema))


def _connect_cache(path: Path, schema: str) -> sqlite3.Connection:
    db = connect(path, within=path.parent.parent)
    db.execute("PRAGMA synchronous = NORMAL")
    if not version(db):
        with atomic(db):
            if not version(db):
                run_script(db, schema)
                db.execute("PRAGMA user_version = 1")
    return db
