"""Running the operator's checks again on commits that have landed. It takes minutes, so no request waits for it."""

import threading
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from mustered.code.checks import runner
from mustered.code.mirrors.mirror import Mirror
from mustered.model.checks import CheckReport
from mustered.model.errors import MusteredError
from mustered.model.frozen import frozen
from mustered.model.times import stamp
from mustered.store.disk.locks import is_locked, locked
from mustered.store.session import DAEMON, Session
from mustered.store.state.records import Table
from mustered.store.workspace import Workspace


@frozen
class Rerun:
    board: str
    commit: str
    report: CheckReport | None = None
    trouble: str | None = None
    """Why the checks did not run."""

    @property
    def has_passed(self) -> bool:
        return bool(self.report and not self.report.failure)


@frozen
class Repeat:
    by: str
    started: str
    reruns: tuple[Rerun, ...]
    is_running: bool = True
    has_passed: bool = False


_REPEATS = Table("repeated checks", Repeat)
"""The latest of each item, by its id."""
_LOCK_SECONDS = 5


def latest(session: Session, item_id: str) -> Repeat | None:
    is_alive = is_locked(_lock(session.workspace, item_id))  # First, since the lock outlasts the last write.
    repeat = _REPEATS.get(session.state, item_id)
    if repeat and repeat.is_running and not is_alive:
        stopped = "Mustered was stopped before the checks ended"
        reruns = (each if each.report or each.trouble else replace(each, trouble=stopped) for each in repeat.reruns)
        return replace(repeat, reruns=tuple(reruns), is_running=False)
    return repeat


def start(session: Session, item_id: str, reruns: Sequence[Rerun]) -> Repeat:
    """One that is under way is joined. The work goes on in this process: the server, or a command that waits."""
    if (current := latest(session, item_id)) and current.is_running:
        return current
    lock = _lock(session.workspace, item_id)
    lock.parent.mkdir(exist_ok=True)
    with ExitStack() as held:
        held.enter_context(locked(lock, seconds=_LOCK_SECONDS))
        repeat = Repeat(session.actor.handle, stamp(session.now), tuple(reruns))
        _REPEATS.put(session.state, item_id, repeat)
        arguments = (session.workspace, item_id, repeat, held.pop_all())
        threading.Thread(target=_work, args=arguments, name="repeated checks", daemon=True).start()
    return repeat


def _work(workspace: Workspace, item_id: str, repeat: Repeat, lock: ExitStack) -> None:
    with lock:
        reruns = list(repeat.reruns)
        for n, rerun in enumerate(reruns):
            with Session.open(workspace, DAEMON) as session:
                try:
                    report = runner.run(Mirror.of(session, rerun.board), rerun.commit, afresh=True)
                    reruns[n] = replace(rerun, report=report)
                except MusteredError as error:
                    reruns[n] = replace(rerun, trouble=error.message + (f" ({error.hint})" if error.hint else ""))
                is_running, has_passed = n + 1 < len(reruns), all(each.has_passed for each in reruns)
                now = replace(repeat, reruns=tuple(reruns), is_running=is_running, has_passed=has_passed)
                _REPEATS.put(session.state, item_id, now)


def _lock(workspace: Workspace, item_id: str) -> Path:
    return workspace.private / "repeats" / f"{item_id}.lock"
