"""Who holds a lock, for those who wait for it. A lock's file names its holder, and the system says how that is."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from mustered.model.errors import Busy
from mustered.model.frozen import frozen
from mustered.store.disk.wait_limits import Wait, require_client

WAIT_SECONDS = 30.0
_SUSPENDED_SECONDS = 5.0
"""A holder that was suspended, as by Ctrl-Z, lets go only when a person sees to it."""
_TELLING_SECONDS = 1.0
_TRY_SECONDS = 0.002
"""A server in a crowd leaves only short gaps."""
_LOOK_SECONDS = 0.25
_NOTE_BYTES = 80


class Occupied(Busy):
    """The lock's holder is at work, as on a large import."""


@frozen
class Holder:
    pid: int
    command: str
    seconds: float
    """For how long it has held the lock, as far as that is known."""
    is_suspended: bool

    def __str__(self) -> str:
        return f"`{self.command}` (process {self.pid}{', suspended' * self.is_suspended})"

    @property
    def fix(self) -> str:
        if self.is_suspended:
            return f"resume it with `fg` or `kill -CONT {self.pid}`, or end it with `kill -9 {self.pid}`"
        return "try again once it is done"


@contextmanager
def noted(descriptor: int) -> Iterator[None]:
    """While this process holds that file's lock. On a full or read-only disk it stays nameless."""
    _note(descriptor, f"{os.getpid()} {time.monotonic():.3f} {_command(sys.argv)}")
    try:
        yield
    finally:
        _note(descriptor, "")


def _note(descriptor: int, text: str) -> None:
    with suppress(OSError):
        os.pwrite(descriptor, text.encode(errors="replace").ljust(_NOTE_BYTES)[:_NOTE_BYTES], 0)


def _command(argv: list[str]) -> str:
    """Without its arguments, which may hold a secret."""
    start = next((n for n, word in enumerate(argv[:3]) if "mustered" in Path(word).parts[-2:]), None)
    if start is None:
        return Path(argv[0]).name if argv else "?"
    pairs = zip(argv[start:], argv[start + 1 :], strict=False)
    words = (word for before, word in pairs if before not in ("-C", "--as") and word.replace("-", "").isalpha())
    return f"mustered {next((word for word in words if word[0] != '-'), '')}".strip()


def named_in(lock: Path) -> Holder | None:
    """One that was killed leaves its note behind, so this counts only while the lock is held."""
    with suppress(OSError, ValueError):
        pid, since, command = lock.read_text(errors="replace").rstrip().split(" ", 2)
        return Holder(int(pid), command, time.monotonic() - float(since), _is_suspended(int(pid)))
    return None


def _is_suspended(pid: int) -> bool:
    import psutil

    with suppress(psutil.Error):
        return psutil.Process(pid).status() == psutil.STATUS_STOPPED
    return False


def suspended_in(folder: Path) -> Holder | None:
    """For a lock that names nobody, as SQLite's do: a suspended process that has a file open there."""
    import psutil

    for process in psutil.process_iter():
        with suppress(psutil.Error):
            is_suspended = process.status() == psutil.STATUS_STOPPED
            if is_suspended and any(Path(file.path).is_relative_to(folder) for file in process.open_files()):
                return Holder(process.pid, _command(process.cmdline()), 0, is_suspended=True)
    return None


def tries(lock: Path, what: str, seconds: float = WAIT_SECONDS) -> Iterator[None]:
    """Yields whenever it is time to try a lock again, and ends by raising Busy. `lock` is its file, or a folder.

    The time counts from when the holder took it, so those who queue behind one holder do not each wait in full."""
    wait, next_look, is_told = Wait(seconds), _LOOK_SECONDS, False
    while True:
        time.sleep(_TRY_SECONDS)
        require_client()
        yield
        if wait.seconds < next_look:
            continue
        next_look = wait.seconds + _LOOK_SECONDS
        moment = int(time.monotonic() / _LOOK_SECONDS)
        holder = _suspended_at(lock, moment) if lock.is_dir() else named_in(lock) or _suspended_at(lock.parent, moment)
        limit = min(seconds, _SUSPENDED_SECONDS) if holder and holder.is_suspended else seconds
        if wait.is_over() or (holder and max(holder.seconds, wait.seconds) >= limit):
            raise busy(what, holder)
        is_long = not holder or holder.is_suspended or holder.seconds >= _TELLING_SECONDS
        if is_long and wait.seconds >= _TELLING_SECONDS and not is_told:
            is_told = True
            _tell(f"Waiting for {holder or 'another process'}, which holds {what}", int(time.monotonic() // 60))


@lru_cache(maxsize=16)
def _suspended_at(folder: Path, _moment: int) -> Holder | None:
    """One look serves all who wait. Hundreds that each went through every process would starve the holder."""
    return suspended_in(folder)


def busy(what: str, holder: Holder | None) -> Busy:
    kind = Occupied if holder and not holder.is_suspended else Busy
    return kind(f"{holder or 'another process'} holds {what}", hint=holder.fix if holder else "try again")


@lru_cache(maxsize=16)
def _tell(text: str, _minute: int) -> None:
    """A command that has set up no log prints it on stderr."""
    import logging

    logging.getLogger("mustered").warning("%s", text)
