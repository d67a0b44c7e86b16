"""A run's processes and its private folder. Any process can clear them away, also after the server has died."""

import shutil
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import psutil

from mustered.agents.runtimes.keeper import kill_trees
from mustered.store.workspace import Workspace

MARK = "MUSTERED_RUN"


def private_folder(workspace: Workspace, run_id: str) -> Path:
    return _folders(workspace) / run_id


def clear(workspace: Workspace, is_over: Callable[[str], bool], known: Iterable[psutil.Process] = ()) -> None:
    """`is_over` chooses the runs, by their ids. Descendants go too, whether or not they carry the mark."""
    doomed = set(known)
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if (run_id := process.environ().get(MARK)) and is_over(run_id):
                doomed.add(process)
    kill_trees(doomed)
    for folder in _folders(workspace).glob("*"):
        if is_over(folder.name):
            shutil.rmtree(folder, ignore_errors=True)


def _folders(workspace: Workspace) -> Path:
    return workspace.private / "runs"
