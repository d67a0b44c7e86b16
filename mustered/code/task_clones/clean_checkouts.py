"""A fresh checkout of one commit, for the checks. It takes nothing from any task's clone."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from mustered.code.mirrors.mirror import Mirror
from mustered.code.task_clones import clone_folders, commit_transfer, large_files
from mustered.code.task_clones.clone_folders import Spot
from mustered.machines.machine import Machine, WorkerLost
from mustered.model.errors import Refused
from mustered.model.names import new_id


@contextmanager
def of_commit(mirror: Mirror, machine: Machine, commit: str) -> Iterator[str]:
    """Yields the folder's name, as `Here.path` takes it, and removes the folder afterwards."""
    spot = Spot(f"clones/{mirror.repository.id}-{new_id(12)}{clone_folders.DRAFT}", commit[:10], False)

    def run(*args: str) -> None:
        worked, said = machine.do(clone_folders.attempt, spot, args)
        if not worked:
            raise Refused(f"{commit[:10]} cannot be checked out: {said[-1000:]}")

    machine.do(clone_folders.begin, spot.folder, spot)
    try:
        run("init", "--quiet", "--template=")
        commit_transfer.deliver(mirror, machine, spot, {"refs/mustered/checked": commit})
        run("checkout", "--quiet", "--detach", commit)
        large_files.check_out(mirror, machine, spot)
        yield spot.folder
    finally:
        with suppress(WorkerLost):
            machine.do(clone_folders.remove, spot.folder)
