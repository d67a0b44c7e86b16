"""Temporary folders that a kill does not leave for good. Each is locked while in use, so a free one is a leftover."""

import fcntl
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PREFIX = ".mustered-tmp-"
_OLD_SECONDS = 24 * 3600


@contextmanager
def folder(parent: Path | None = None) -> Iterator[Path]:
    """A private folder in `parent`, or among the system's temporary files. Earlier leftovers there go first."""
    sweep(parent)
    while True:
        path = Path(tempfile.mkdtemp(prefix=PREFIX, dir=parent))
        with _claimed(path) as is_ours:
            if is_ours:  # Or a sweep came between the making and the lock.
                try:
                    (inner := path / "t").mkdir(mode=0o700)  # Its user may want to lock it too.
                    yield inner
                finally:
                    remove(path)
                return


def sweep(parent: Path | None = None) -> None:
    """Remove the folders there whose process has died."""
    for path in Path(parent or tempfile.gettempdir()).glob(f"{PREFIX}*"):
        with suppress(OSError), _claimed(path) as is_ours:
            if is_ours and path.lstat().st_uid == os.geteuid():
                remove(path)


def remove_old(parent: Path, *patterns: str) -> None:
    """For what holds no lock, such as git's own temporary files. None of that is in use for a day."""
    for path in (path for pattern in patterns for path in parent.glob(pattern)):
        with suppress(OSError):
            if path.lstat().st_mtime < time.time() - _OLD_SECONDS:
                remove(path) if path.is_dir() else path.unlink()


def remove(path: Path) -> None:
    """A folder with all that is in it. Read-only folders go too, such as those of Go's module cache."""
    shutil.rmtree(path, ignore_errors=True)
    if path.is_dir() and not path.is_symlink():
        for above, names, _ in os.walk(path):
            for inner in (Path(above, name) for name in names):
                with suppress(OSError):
                    if not inner.is_symlink():
                        inner.chmod(0o700)
        shutil.rmtree(path, ignore_errors=True)


@contextmanager
def _claimed(path: Path) -> Iterator[bool]:
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    except FileNotFoundError:
        yield False
        return
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        yield False
    else:
        yield path.exists()
    finally:
        os.close(descriptor)
