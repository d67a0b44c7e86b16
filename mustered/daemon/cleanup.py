"""The chore that removes the temporary files which a killed process has left, and drafts that nobody can send."""

import time
from pathlib import Path

from mustered.code.task_clones import temporary_files
from mustered.machines.machine import Here
from mustered.store.session import DAEMON, Session
from mustered.store.workspace import Workspace
from mustered.tracker.reviews import remarks

_EVERY_SECONDS = 3600
_done: dict[Path, float] = {}


def chore(workspace: Workspace) -> float:
    if _done.get(workspace.git_dir, -_EVERY_SECONDS) + _EVERY_SECONDS <= time.monotonic():
        _done[workspace.git_dir] = time.monotonic()
        with Here.open(workspace) as here:
            temporary_files.sweep(here)
        Session.run(workspace, DAEMON, remarks.forget_lost_drafts)
    return _EVERY_SECONDS
