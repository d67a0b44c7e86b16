"""Every place where a process that is killed can leave temporary files, on the server or a worker."""

from mustered.code.task_clones import clone_folders, shared_objects
from mustered.machines import run_cleanup
from mustered.machines.machine import Here
from mustered.store.disk import temporary_folders
from mustered.store.state import runs

_OF_GIT = ("objects/tmp_*", "objects/pack/tmp_*", "objects/pack/.tmp-*", "objects/??/tmp_obj_*")


def sweep(here: Here) -> None:
    workspace = here.workspace
    clone_folders.tidy(here)
    shared_objects.tidy(here)
    for parent in (None, workspace.private, *here.path("").glob("*/")):
        temporary_folders.sweep(parent)
    for git_dir in (workspace.git_dir, *workspace.private.glob("code/*.git")):
        for parent in (git_dir, git_dir / "lfs", git_dir / "objects/pack"):
            temporary_folders.sweep(parent)
        temporary_folders.remove_old(git_dir, *_OF_GIT)
    # A state that was restored knows nothing of the runs since.
    for folder in run_cleanup.private_folder(workspace, "").glob("*"):
        if not runs.get(here.state, folder.name):
            temporary_folders.remove_old(folder.parent, folder.name)
