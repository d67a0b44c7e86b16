"""Locks and durable writes on the local disk."""

import fcntl
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mustered.store import haste

_MANY_PATHS = 200


@contextmanager
def locked(path: Path, *, wait: bool = True) -> Iterator[bool]:
    """Hold an OS lock, which ends with its process however that dies. Yields whether it was got."""
    haste.refuse()
    with path.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            yield False
        else:
            yield True


@contextmanager
def folder_locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (fcntl.LOCK_NB if haste.is_on() else 0))
        yield
    finally:
        os.close(descriptor)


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
