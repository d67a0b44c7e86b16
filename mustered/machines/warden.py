"""Ending a run's processes and containers when the server or worker that hosts it is killed.

A warden is a shell that waits on a pipe, which the kernel closes however its writer dies. Only then does it become
this module, so it costs a run next to nothing."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mustered.machines import leftovers
from mustered.store.workspace import Workspace


@contextmanager
def guarding(workspace: Workspace, run_id: str) -> Iterator[None]:
    """Covers each process that carries the run's mark, with its descendants, and each container that has a file."""
    clear = (sys.executable, "-P", "-m", __name__, str(workspace.git_dir), workspace.branch, run_id)
    with subprocess.Popen(
        ["/bin/sh", "-c", 'read -r _; exec "$@"', "warden", *clear],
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


if __name__ == "__main__":
    git_dir, branch, run_id = sys.argv[1:]
    workspace = Workspace(Path(git_dir), branch)
    leftovers.kill(workspace, run_id.__eq__)
    shutil.rmtree(leftovers.private_folder(workspace, run_id), ignore_errors=True)  # It holds the run's login.
