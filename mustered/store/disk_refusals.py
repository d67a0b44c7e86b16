"""The members whose last write the disk refused. This is kept in memory, since that disk could not hold it."""

from collections.abc import Iterator
from contextlib import contextmanager

from mustered.store.disk.disk_errors import DiskFailed
from mustered.store.workspace import Workspace

_members: set[object] = set()


@contextmanager
def noted(workspace: Workspace, handle: str | None) -> Iterator[None]:
    """Around one write."""
    try:
        yield
    except DiskFailed:
        _members.add((workspace.git_dir, handle))
        raise
    forget(workspace, handle)


def includes(workspace: Workspace, handle: str) -> bool:
    return (workspace.git_dir, handle) in _members


def forget(workspace: Workspace, handle: str | None) -> None:
    _members.discard((workspace.git_dir, handle))
