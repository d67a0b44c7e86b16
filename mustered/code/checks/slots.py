"""Holding to `concurrent_checks`. Each slot is a lock, so a command beside the server counts too."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from mustered.machines.command_series import CannotRun
from mustered.runs import limits
from mustered.store.disk.locks import locked
from mustered.store.session import Session

_LOOK_SECONDS = 0.05

_waiting: dict[Path, list[object]] = defaultdict(list)
"""Those in this process take their turns in order."""


@contextmanager
def taken(session: Session, is_wanted: Callable[[], bool]) -> Iterator[None]:
    (folder := session.workspace.private / "checks").mkdir(exist_ok=True)
    (line := _waiting[folder]).append(me := object())
    with ExitStack() as held:
        try:
            while is_wanted():
                if line[0] is me and _take(held, folder, limits.limits(session).concurrent_checks):
                    break
                time.sleep(_LOOK_SECONDS)
            else:
                raise CannotRun("it is no longer wanted")
        finally:
            line.remove(me)
        yield


def _take(held: ExitStack, folder: Path, slots: int) -> bool:
    for number in range(slots):
        if held.enter_context(locked(folder / f"{number}.lock", wait=False)):
            return True
        held.close()
    return False
