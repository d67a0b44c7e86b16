"""The chore that removes the temporary files which a killed process has left."""

import time
from pathlib import Path

from mustered.code.task_clones import temporary_files
from mustered.machines.machine import Here
from mustered.store.workspace import Workspace

_EVERY_SECONDS = 3600
_done: dict[Path, float] = {}


def chore(workspace: Workspace) -> float:
    if _done.get(workspace.git_dir, -_EVERY_SECONDS) + _EVERY_SECONDS <= time.monotonic():
        _done[workspace.git_dir] = time.monotonic()
        with Here.open(workspace) as here:
            temporary_files.sweep(here)
    return _EVERY_SECONDS
