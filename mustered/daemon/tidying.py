"""The chore that removes the temporary files which a killed process has left."""

import time
from pathlib import Path

from mustered.agents import leftovers
from mustered.agents.machines import Here
from mustered.shipping import clone_folders
from mustered.store import runs, scratch
from mustered.store.workspace import Workspace

_EVERY_SECONDS = 3600
_OF_GIT = ("objects/tmp_*", "objects/pack/tmp_*", "objects/pack/.tmp-*", "objects/??/tmp_obj_*")
_done: dict[Path, float] = {}


def chore(workspace: Workspace) -> float:
    if _done.get(workspace.git_dir, -_EVERY_SECONDS) + _EVERY_SECONDS <= time.monotonic():
        _done[workspace.git_dir] = time.monotonic()
        with Here.open(workspace) as here:
            tidy(here)
    return _EVERY_SECONDS


def tidy(here: Here) -> None:
    """On the server or a worker."""
    workspace = here.workspace
    clone_folders.tidy(here)
    for parent in (None, workspace.private, *here.path("").glob("*/")):
        scratch.sweep(parent)
    for git_dir in (workspace.git_dir, *workspace.private.glob("code/*.git")):
        for parent in (git_dir, git_dir / "lfs", git_dir / "objects/pack"):
            scratch.sweep(parent)
        scratch.remove_old(git_dir, *_OF_GIT)
    # A state that was restored knows nothing of the runs since.
    for folder in leftovers.private_folder(workspace, "").glob("*"):
        if not runs.get(here.state, folder.name):
            scratch.remove_old(folder.parent, folder.name)
