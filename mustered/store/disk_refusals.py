"""The callers whose last write the disk refused. This is kept in memory, since that disk could not hold it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mustered.model.runs import Run
from mustered.store.disk.disk_errors import DiskFailed
from mustered.store.session import Caller
from mustered.store.workspace import Workspace

_refused: set[tuple[Path, str | None, str | None]] = set()
"""Each with its handle, and with its run where a token named one."""


@contextmanager
def noted(workspace: Workspace, caller: Caller) -> Iterator[None]:
    """Around one write."""
    try:
        yield
    except DiskFailed:
        _refused.add((workspace.git_dir, caller.handle, caller.run_id))
        raise
    forget(workspace, caller)


def includes(workspace: Workspace, run: Run) -> bool:
    return any((workspace.git_dir, run.agent, run_id) in _refused for run_id in (run.id, None))


def forget(workspace: Workspace, caller: Caller) -> None:
    _refused.discard((workspace.git_dir, caller.handle, caller.run_id))
