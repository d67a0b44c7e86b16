"""A workspace that this user cannot write, for want of permission or on a read-only mount. It can still be read."""

import os
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path

from mustered.model.errors import MusteredError


def is_read_only(folder: Path) -> bool:
    """A folder that does not exist yet is as its parent is."""
    return not os.access(folder, os.W_OK) and (found := _nearest(folder)).exists() and not os.access(found, os.W_OK)


def reason(folder: Path) -> str:
    is_mounted_so = os.statvfs(_nearest(folder)).f_flag & os.ST_RDONLY
    return f"{folder} {'is on a read-only file system' if is_mounted_so else 'cannot be written by this user'}"


def _nearest(folder: Path) -> Path:
    return folder if os.path.lexists(folder) else folder.parent


def cache_folder(git_dir: Path) -> Path:
    """For its indexes: this user's cache, or else a folder that goes with the process."""
    from hashlib import sha256

    from platformdirs import user_cache_path

    folder = user_cache_path("mustered") / "workspaces" / sha256(bytes(git_dir)).hexdigest()[:16]
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not is_read_only(folder):
            return folder
    return _temporary(git_dir)


@cache
def _temporary(git_dir: Path) -> Path:
    import atexit

    from mustered.store.disk import temporary_folders

    atexit.register((held := ExitStack()).close)
    for root in (None, Path("/dev/shm")):  # A read-only container has only the second.
        with suppress(OSError):
            return held.enter_context(temporary_folders.folder(root))
    raise MusteredError(
        f"{git_dir} is read-only, and there is no other place for its index",
        hint="set XDG_CACHE_HOME or TMPDIR to a folder that you can write",
    )
