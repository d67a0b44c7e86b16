"""Where checks run: on the workers, if the server has them host its runs, and otherwise on this machine."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from mustered.code.mirrors.mirror import Mirror
from mustered.machines import worker_roster
from mustered.machines.machine import SERVER, Machine
from mustered.machines.sandbox import engines
from mustered.machines.worker_roster import WORKERS
from mustered.model.errors import MusteredError
from mustered.store.session import Session

_busy = Counter[str]()
_lock = threading.Lock()


class CannotCheck(MusteredError):
    """Nothing was learned about the code, so it is nobody's failure."""

    code = "cannot_check"


def able(mirror: Mirror) -> list[str]:
    """The names of the machines that may run this board's commands. There is at least one."""
    session, db = mirror.session, mirror.session.state
    if _uses_workers(session):
        workers = [worker for name in list(session.workspace.workers) if (worker := WORKERS.get(db, name))]
        if not workers:
            raise CannotCheck("the checks cannot run: no worker is connected", hint="start one: mustered worker")
        confines = {worker.name: bool(worker.sandbox) for worker in workers}
    else:
        confines = {SERVER: bool(engines.find(db))}
    if names := [name for name in confines if confines[name] or mirror.repository.unsandboxed]:
        return names
    cause = f"there is no sandbox: {engines.why_none(db)}" if SERVER in confines else "no worker has a sandbox"
    board = next((key for key, each in mirror.boards.items() if each == mirror.repository), "BOARD")
    hint = f"install bubblewrap, Podman or Docker; or an operator consents: mustered board repo {board} --unsandboxed"
    raise CannotCheck(f"the checks cannot run, since {cause}", hint=hint)


@contextmanager
def least_busy(mirror: Mirror, *, lost: str | None = None) -> Iterator[Machine]:
    """A worker that was just `lost` may still be listed, so any other goes before it."""
    names = able(mirror)
    with _lock:
        _busy[name := min(names, key=lambda each: (each == lost, _busy[each]))] += 1
    try:
        yield Machine(mirror.session, name)
    finally:
        with _lock:
            _busy[name] -= 1


def _uses_workers(session: Session) -> bool:
    """Only the server's process can reach them. A command that does the work itself does it where it is typed."""
    return bool(session.workspace.served_with and worker_roster.broker(session.state))
