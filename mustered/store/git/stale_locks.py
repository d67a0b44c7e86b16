"""The `.lock` files that a git leaves behind when it is killed, or when the power is cut."""

import re
import time
from contextlib import suppress
from pathlib import Path

import psutil

_NAMED = re.compile(r"Unable to create '(.+\.lock)': File exists")
_OF_REFS = re.compile(r"(refs/.+|packed-refs|shallow)\.lock")
_STALE_SECONDS = 60
"""Git holds these for a moment, and a git on another machine or in a container cannot be seen from here."""


def remove(git_dir: Path, complaint: str) -> bool:
    """Those that git complains of, where nobody can still be holding them. Returns whether there was one."""
    locks = {Path(name).resolve() for name in _NAMED.findall(complaint)}
    stale = [lock for lock in locks if _is_stale(lock, git_dir)]
    for lock in stale:
        lock.unlink(missing_ok=True)
    return bool(stale)


def _is_stale(lock: Path, git_dir: Path) -> bool:
    with suppress(OSError, ValueError):
        found = lock.stat()
        # A second link is the intent of a write of ours, which is still to be finished.
        if _OF_REFS.fullmatch(str(lock.relative_to(git_dir))) and found.st_nlink == 1:
            is_old = found.st_mtime < time.time() - _STALE_SECONDS
            return is_old and not any(_may_hold(process, found.st_mtime, git_dir) for process in psutil.process_iter())
    return False


def _may_hold(process: psutil.Process, made: float, git_dir: Path) -> bool:
    try:
        is_older = process.name().startswith("git") and process.create_time() <= made + 1
        return is_older and Path(process.cwd()).is_relative_to(git_dir.parent)
    except psutil.Error as error:
        return isinstance(error, psutil.AccessDenied)
