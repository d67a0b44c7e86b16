"""A fresh checkout of one commit, for the checks. It takes nothing from any task's clone."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mustered.code.mirrors.mirror import Mirror
from mustered.code.task_clones import clone_folders, commit_transfer, large_files, shared_objects, submodules
from mustered.code.task_clones.clone_folders import CHECKOUT, Spot
from mustered.machines.machine import Here, Machine, WorkerLost, operation
from mustered.model.errors import Refused
from mustered.store.disk import temporary_folders

_CHECKED_OUT = "# checked out"
_CHECK_OUT = f"""git checkout --quiet --detach "$1" || exit
echo '{_CHECKED_OUT}'
{large_files.SET_UP}"""


class MissingSubmodules(Refused):
    """The commit names one that cannot be had, so no check could tell anything about it."""


@contextmanager
def of_commit(mirror: Mirror, machine: Machine, commit: str) -> Iterator[str]:
    """Yields the folder's name, as `Here.path` takes it, and removes the folder afterwards."""
    sweep(machine)
    with temporary_folders.folder(_claims(machine)) as claim:
        spot = Spot(f"clones/{mirror.repository.id}-{_name(claim.parent)}{CHECKOUT}", commit[:10], False)
        try:
            _check_out(mirror, machine, spot, commit)
            yield spot.folder
        finally:
            with suppress(WorkerLost):
                machine.do(clone_folders.remove, spot.folder)


def sweep(machine: Machine) -> None:
    """Remove the checkouts of a process that was killed, or that lost their worker. Those in use have a claim."""
    if found := machine.do(_listed):  # First, since a claim comes before its checkout.
        temporary_folders.sweep(claims := _claims(machine))
        claimed = set(map(_name, claims.iterdir()))
        for name in found:
            if Path(name).stem.partition("-")[2] not in claimed:
                machine.do(clone_folders.remove, f"clones/{name}")


def _check_out(mirror: Mirror, machine: Machine, spot: Spot, commit: str) -> None:
    machine.do(clone_folders.begin, spot.folder, spot, commit_transfer.shallow_ends(mirror.objects))
    shared = shared_objects.share(mirror, machine, spot, is_new=True)
    branches = (mirror.repository.development, mirror.repository.production)
    refs = {f"refs/remotes/origin/{branch}": tip for branch in branches if (tip := mirror.tip(branch))}
    refs["refs/mustered/checked"] = commit
    commit_transfer.deliver(mirror.objects, machine, spot, refs, shared, is_empty=True)
    worked, said = machine.do(clone_folders.attempt, spot, clone_folders.steps(_CHECK_OUT, commit))
    if not said.startswith(_CHECKED_OUT):
        raise Refused(f"{commit[:10]} cannot be checked out: {machine.session.mask(said)[-1000:]}")
    large_files.check_out(mirror, machine, spot, None, said.removeprefix(_CHECKED_OUT).strip() if worked else None)
    if missing := submodules.check_out(mirror, machine, spot, is_complete=True):
        raise MissingSubmodules("; ".join(missing))


def _claims(machine: Machine) -> Path:
    """On the server, which alone knows whether a worker's checkout is still wanted."""
    (folder := machine.session.workspace.private / "checkouts").mkdir(exist_ok=True)
    return folder


def _name(claim: Path) -> str:
    return claim.name.removeprefix(temporary_folders.PREFIX)


@operation
def _listed(here: Here) -> list[str]:
    return [folder.name for folder in here.path("clones").glob(f"*{CHECKOUT}")]
