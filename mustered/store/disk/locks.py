"""Locks and durable writes on the local disk."""

import fcntl
import io
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from weakref import WeakValueDictionary

from mustered.model.errors import Busy
from mustered.store.disk import lock_holders, read_only
from mustered.store.disk.disk_errors import ReadOnly

WRITE_LOCK = "write.lock"
_LONGEST_WRITE_SECONDS = 300
_MANY_PATHS = 200
_TURN_SECONDS = 0.1

_turns: "WeakValueDictionary[Path, threading.Lock]" = WeakValueDictionary()
_guard = threading.Lock()


@contextmanager
def locked(path: Path, *, wait: bool = True, seconds: float = lock_holders.WAIT_SECONDS) -> Iterator[bool]:
    """Hold an OS lock, which ends with its process however that dies. Yields whether it was got.

    A wait that lasts for `seconds` raises Busy, which names the holder."""
    if read_only.is_read_only(path.parent):
        raise ReadOnly(path.parent)
    tries = lock_holders.tries(path, _what(path), seconds) if wait else None
    with _turn_of_thread(path, tries) as has_turn, _opened(path, os.O_RDWR | os.O_CREAT) as descriptor:
        if not (has_turn and _take(descriptor)):
            if not tries:
                yield False
                return
            _wait_for(descriptor, tries)
        with lock_holders.noted(descriptor):
            yield True


@contextmanager
def _turn_of_thread(path: Path, tries: Iterator[None] | None) -> Iterator[bool]:
    """Threads that all kept trying the OS lock would take the interpreter from the one that holds it."""
    with _guard:
        turn = _turns.setdefault(path, threading.Lock())
    has_turn = turn.acquire(blocking=False) or any(turn.acquire(timeout=_TURN_SECONDS) for _ in tries or ())
    try:
        yield has_turn
    finally:
        if has_turn:
            turn.release()


@contextmanager
def folder_locked(folder: Path) -> Iterator[None]:
    with _opened(folder, os.O_RDONLY) as descriptor:
        if not _take(descriptor):
            _wait_for(descriptor, lock_holders.tries(folder, "the lock on the indexes and the state"))
        yield


def is_locked(path: Path) -> bool:
    """It needs no right to write."""
    with suppress(FileNotFoundError), _opened(path, os.O_RDONLY) as descriptor:
        return not _take(descriptor, fcntl.LOCK_SH)
    return False


def is_holder_suspended(lock: Path) -> bool:
    return bool((holder := lock_holders.named_in(lock)) and holder.is_suspended)


def stuck_locks(folder: Path) -> Iterator[Busy]:
    """Each lock there whose holder is suspended, and the write lock if it has been held for minutes."""
    for lock in sorted(folder.glob("*.lock")):
        holder = lock_holders.named_in(lock)
        is_overdue = holder and lock.name == WRITE_LOCK and holder.seconds > _LONGEST_WRITE_SECONDS
        if holder and (holder.is_suspended or is_overdue) and is_locked(lock):
            yield lock_holders.busy(_what(lock), holder)


def _what(lock: Path) -> str:
    return f"the {lock.stem} lock" if lock.suffix and lock.stem != "mustered" else "a repository's lock"


@contextmanager
def _opened(path: Path, flags: int) -> Iterator[int]:
    descriptor = os.open(path, flags, 0o666)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _take(descriptor: int, kind: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _wait_for(descriptor: int, tries: Iterator[None]) -> None:
    next(None for _ in tries if _take(descriptor))


def replace_durably(path: Path, data: bytes, scratch: Path) -> None:
    """After a crash the file holds its old bytes or the new ones. `scratch` lies on the same disk."""
    scratch.unlink(missing_ok=True)
    with scratch.open("wb") as file:
        file.write(data)
        file.flush()
        _sync(file.fileno())
    scratch.replace(path)
    sync(path.parent)


def sync(*paths: Path) -> None:
    """Make files' bytes, or the names in folders, outlast a power cut."""
    if len(paths) > _MANY_PATHS and sys.platform == "linux":  # Elsewhere, this call does not wait.
        os.sync()
        return
    for n, path in enumerate(paths, 1):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            _sync(descriptor, is_last=n == len(paths))
        finally:
            os.close(descriptor)


def _sync(descriptor: int, *, is_last: bool = True) -> None:
    """On macOS, fsync leaves the bytes in the drive's cache. One slow call empties that of all before it."""
    os.fsync(descriptor)
    if is_last and hasattr(fcntl, "F_FULLFSYNC"):
        with suppress(OSError):  # Network disks lack it.
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)


def read_text(path: Path | str) -> str | None:
    """One of git's small files, or None where it does not exist."""
    try:
        with io.FileIO(path) as file:
            return os.fsdecode(file.readall()).strip()
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return None
