"""Clearing away a run's processes, containers and private folder. Any process can, also after the server has died."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

import psutil

from mustered.machines.process_tree import kill_trees
from mustered.store.disk import temporary_folders
from mustered.store.state import copied_workspace, state
from mustered.store.workspace import Workspace

MARK = "MUSTERED_RUN"
_KILL_SECONDS = 10


def private_folder(workspace: Workspace, run_id: str) -> Path:
    return _folders(workspace) / run_id


def container_file(workspace: Workspace, run_id: str, engine: str, name: str = "command") -> Path:
    """Where an engine notes the run's container, which is no process of ours."""
    folder = private_folder(workspace, run_id)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder / f"container.{name}.{engine}"


def scratch() -> AbstractContextManager[Path]:
    """Its path is short enough for a socket. If this process is killed, `clear` removes it."""
    return temporary_folders.folder(_scratch_root())


def _scratch_root() -> Path:
    """A socket's path has room for about 100 bytes, and ours add some 30 to this."""
    usual = Path(tempfile.gettempdir())
    return usual if len(bytes(usual)) <= 64 else Path("/tmp")


@contextmanager
def if_host_dies(workspace: Workspace, run_id: str, *folders: Path) -> Iterator[None]:
    """Clears the run away, with these folders, if the server or worker that hosts it is killed meanwhile.

    A shell waits on a pipe, which the kernel closes however its writer dies. Only then does it become this module, so
    it costs a run next to nothing."""
    clear = (sys.executable, "-P", "-m", __name__, str(workspace.git_dir), workspace.branch, run_id)
    with subprocess.Popen(
        ["/bin/sh", "-c", 'read -r _; exec "$@"', "warden", *clear, *folders],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd="/",
        start_new_session=True,
    ) as warden:
        try:
            yield
        finally:
            warden.kill()


def clear(workspace: Workspace, is_over: Callable[[str], bool]) -> None:
    with state.opened(workspace) as db:
        spared = copied_workspace.inherited_runs(db)
    kill(workspace, lambda run_id: run_id not in spared and is_over(run_id))
    for folder in _folders(workspace).glob("*"):
        if is_over(folder.name):
            temporary_folders.remove(folder)
    temporary_folders.sweep(_scratch_root())


def kill(workspace: Workspace, is_over: Callable[[str], bool], known: Iterable[psutil.Process] = ()) -> None:
    """`is_over` chooses the runs, by their ids. Descendants go too, whether or not they carry the mark."""
    # Podman's monitor carries the mark too. Once that is dead, its container stays listed for good.
    _remove_containers(workspace, is_over)
    doomed = set(known)
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if (run_id := process.environ().get(MARK)) and is_over(run_id):
                doomed.add(process)
    kill_trees(doomed)
    _remove_containers(workspace, is_over)  # One may have been starting.


def _remove_containers(workspace: Workspace, is_over: Callable[[str], bool]) -> None:
    for file in _folders(workspace).glob("*/container.*"):
        if is_over(file.parent.name):
            kill_container(file, remove=True)


def kill_container(file: Path, *, remove: bool = False) -> None:
    for verb in [["kill"], ["rm", "--force"]] if remove else [["kill"]]:
        with suppress(OSError, subprocess.TimeoutExpired):
            argv = [file.suffix[1:], *verb, file.read_text().strip()]
            subprocess.run(argv, capture_output=True, timeout=_KILL_SECONDS, check=False)
    file.unlink(missing_ok=True)
    with suppress(OSError):  # The run keeps more in it.
        file.parent.rmdir()


def _folders(workspace: Workspace) -> Path:
    return workspace.private / "runs"


def _clear_after_the_host(git_dir: str, branch: str, run_id: str, *folders: str) -> None:
    workspace = Workspace(Path(git_dir), branch)
    kill(workspace, run_id.__eq__)
    shutil.rmtree(private_folder(workspace, run_id), ignore_errors=True)  # It holds the run's login.
    for folder in folders:
        temporary_folders.remove(Path(folder))


if __name__ == "__main__":
    _clear_after_the_host(*sys.argv[1:])
