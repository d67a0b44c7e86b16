"""Noticing that a server's workspace was moved, deleted or replaced.

Its locks and its open databases stay with the folder that it started in, so it must not go on in another."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mustered.model.errors import MusteredError

_watched: dict[Path, list[tuple[str, os.stat_result]]] = {}


class Gone(MusteredError):
    """It names no path, since those who are not signed in get it too."""

    code = "workspace_gone"


@contextmanager
def watching(git_dir: Path, folder: Path) -> Iterator[None]:
    """`folder` lies in `git_dir`. It is kept open, so that no new folder gets its inode."""
    descriptor = os.open(folder, os.O_RDONLY)
    watch = str(folder), os.fstat(descriptor)
    _watched.setdefault(git_dir, []).append(watch)
    try:
        yield
    finally:
        _watched[git_dir].remove(watch)
        os.close(descriptor)


def refuse(git_dir: Path) -> None:
    for folder, then in _watched.get(git_dir, ())[-1:]:
        try:
            what = None if os.path.samestat(os.stat(folder), then) else "replaced"  # noqa: PTH116
        except OSError:
            what = "moved or deleted"
        if what:
            hint = "put it back, or start the server again where the workspace is"
            raise Gone(f"the workspace was {what} while its server was running", hint)
