"""A full or failing disk, which Python, SQLite and libgit2 each report in their own way, as one error. Likewise a
missing object, and a workspace that went away in the middle of some work."""

import errno
import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mustered.model.errors import MusteredError
from mustered.store.disk import lock_holders, moved_workspace
from mustered.store.disk.read_only import is_read_only, reason

_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EROFS)
_MISSING = "^'[0-9a-f]{40}'$|Unable to read (tree|commit)|object not found"
"""As pygit2 words it. The first is a KeyError."""
_SQLITE_CODES = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY)


class DiskFailed(MusteredError):
    code = "disk_failed"


class ReadOnly(DiskFailed):
    def __init__(self, folder: Path) -> None:
        super().__init__(f"the workspace is read-only: {reason(folder)}", "make it writable, or work in a clone of it")


class Unfinished(MusteredError):
    """The write will land, so repeating it would do it twice."""

    code = "unfinished"


@contextmanager
def explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except MusteredError:
        raise
    except Exception as error:
        moved_workspace.refuse(folder)
        if is_busy(error):
            raise lock_holders.busy("the state or an index", lock_holders.suspended_in(folder)) from None
        is_denied = os.strerror(errno.EACCES) in str(error)
        if is_the_disks(error) or (is_denied and is_read_only(_private(folder))):
            raise disk_failed(folder, error) from None
        if is_denied and str(folder) in str(error):
            hint = "give this user its files, as after a command that was run with sudo"
            raise DiskFailed(f"this user lacks a permission in the workspace: {error}", hint) from None
        if re.search(_MISSING, str(error)):
            hint = "if it was cloned with --filter=tree:0, clone it again without that; otherwise see `git fsck`"
            raise MusteredError(f"{folder} lacks an object that its history needs: {error}", hint) from None
        raise


def disk_failed(folder: Path, cause: object) -> DiskFailed:
    if is_read_only(_private(folder)):
        return ReadOnly(_private(folder))
    message = f"the disk that holds {folder} is full, read-only or failing: {cause}"
    return DiskFailed(message, hint="make room there or repair it, then try again")


def _private(folder: Path) -> Path:
    return folder / "mustered" if folder.is_dir() else folder.parent


def is_the_disks(error: Exception) -> bool:
    if isinstance(error, sqlite3.Error):
        return getattr(error, "sqlite_errorcode", 0) & 0xFF in _SQLITE_CODES and not is_corruption(error)
    # libgit2 passes on only the text of an errno.
    return any(os.strerror(number) in str(error) for number in _ERRNOS)


def is_busy(error: Exception) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY


def corruption(cause: str) -> sqlite3.DatabaseError:
    """For damage that SQLite itself does not notice."""
    error = sqlite3.DatabaseError(cause)
    error.sqlite_errorcode = sqlite3.SQLITE_CORRUPT
    return error


def is_corruption(error: sqlite3.Error) -> bool:
    if str(error).startswith(("Could not decode to UTF-8", "malformed JSON")):  # These have no code of their own.
        return True
    code = getattr(error, "sqlite_errorcode", 0)
    return code & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB) or code == sqlite3.SQLITE_IOERR_SHORT_READ
