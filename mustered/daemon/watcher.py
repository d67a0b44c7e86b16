"""The daemon's loop. It notices a commit by reading one small file, so watching costs nothing and locks nothing."""

import asyncio
import logging
import sqlite3
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from mustered.daemon import logs
from mustered.daemon.chores import ChoreThread, stop_all
from mustered.daemon.commit_delay import CommitDelay
from mustered.daemon.commit_pass import WouldWrite, tick
from mustered.model.errors import MusteredError
from mustered.registry.feature import Chore
from mustered.store.disk import moved_workspace
from mustered.store.disk.disk_errors import explained
from mustered.store.disk.lock_holders import Occupied
from mustered.store.disk.sqlite import data_version
from mustered.store.state import state
from mustered.store.workspace import Workspace
from mustered.tracker.sync.leadership import NotLeader

log = logging.getLogger("mustered")

_POLL_SECONDS = 0.05
_GLANCE_SECONDS = 0.1
_IDLE_GLANCES = 5
_CROWDED_POKE_SECONDS = 2.0
_RETRY_SECONDS = 2.0
_IDLE_PASS_SECONDS = 20.0


class Watcher:
    def __init__(self, workspace: Workspace, chores: Sequence[Chore] = ()) -> None:
        self.workspace = workspace
        self.trouble: MusteredError | None = None
        """Why the last pass failed, or did not run here."""
        self.caught_up = time.monotonic()
        """When no commit was last waiting for a pass."""
        self.failing_since: float | None = None
        """Of the passes that failed in a row. Where another installation leads or a long write goes on, none fails."""
        self.listeners: list[Callable[[], object]] = []
        """Called from the watcher's thread when the branch or the state has changed."""
        self.is_crowded: Callable[[], bool] = lambda: False
        """While writes queue up, chores deal with the changes less often."""
        self._chores = [ChoreThread(workspace, chore) for chore in chores]
        self._followed: str | None = None
        self._dealt_with: str | None = None
        self._next_pass = 0.0
        self._files = workspace.git_dir / workspace.ref, Path(f"{state.file(workspace)}-wal")
        self._commit_delay = CommitDelay(workspace)
        self._turn = threading.Lock()
        self._stopping = threading.Event()
        self._thread = threading.Thread()

    def start(self) -> None:
        """The state is opened here, so that the server has it before it answers anyone."""
        self._thread = logs.thread("daemon", partial(self._watch, state.connect(self.workspace)))
        self._thread.start()

    def is_alive(self) -> bool:
        return self._thread.is_alive()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()
        stop_all(self._chores)
        with suppress(MusteredError), explained(self.workspace.git_dir):
            moved_workspace.refuse(self.workspace.git_dir)
            tick(self.workspace, flush=True)

    def catch_up(self) -> None:
        """Make a pass if one is due. A caller that needs the queue to be current does this first."""
        with self._turn:
            try:
                moved_workspace.refuse(self.workspace.git_dir)
                head = self.workspace.head()
                if head == self._dealt_with:
                    self.caught_up = time.monotonic()
                if head == self._followed and time.monotonic() < self._next_pass:
                    return
                is_new, self._followed = head != self._followed, head
                may_write = self._commit_delay.is_over(is_new)
                if self._commit_delay.is_awaited and not may_write:
                    raise WouldWrite  # Finding that out again at each commit would keep other writers waiting.
                with explained(self.workspace.git_dir):
                    report = tick(self.workspace, may_write=may_write)
            except WouldWrite:
                again = self._commit_delay.wait()
            except MusteredError as error:
                if not self.trouble or error.message != self.trouble.message:
                    log.warning("%s (%s)", error.message, error.hint)
                self.trouble, again = (error, _IDLE_PASS_SECONDS if isinstance(error, NotLeader) else _RETRY_SECONDS)
            except Exception as error:
                # One bad pass must not end the daemon: the cursor has not moved, so nothing is lost.
                log.exception("the daemon's pass failed")
                self.trouble, again = MusteredError(f"the daemon's pass failed: {error}"), _IDLE_PASS_SECONDS
            else:
                for line in report.did:
                    log.info("%s", line)
                self.trouble, self._followed, self._dealt_with = None, report.head, report.head
                self.caught_up = time.monotonic()
                again = _RETRY_SECONDS if report.deferred else _IDLE_PASS_SECONDS
                self._commit_delay.end()
            self._next_pass = time.monotonic() + again
            is_failing = self.trouble and not isinstance(self.trouble, NotLeader | Occupied)
            self.failing_since = (self.failing_since or time.monotonic()) if is_failing else None

    def _watch(self, db: sqlite3.Connection) -> None:
        with closing(db):
            seen, last_change, last_poke = None, time.monotonic(), 0.0
            while not self._stopping.is_set():
                marks = self._marks()
                self.catch_up()
                found = (self._followed, data_version(db))
                changed, seen, now = found != seen, found, time.monotonic()
                if changed:
                    last_change = now
                    for listener in list(self.listeners):
                        listener()
                if not self.is_crowded() or now > last_poke + _CROWDED_POKE_SECONDS:
                    for chore in self._chores:
                        chore.poke(changed=last_change > last_poke)
                    last_poke = now
                if now > last_change + 1:
                    self._doze(marks)
                else:
                    self._stopping.wait(_POLL_SECONDS)

    def _doze(self, marks: object) -> None:
        """Until the branch or the state is written, or for a while. This is most of what an idle server costs."""
        for _ in range(_IDLE_GLANCES):
            time.sleep(_GLANCE_SECONDS)
            if self._stopping.is_set() or self._marks() != marks:
                return

    def _marks(self) -> object:
        return [_written(file) for file in self._files]


def _written(file: Path) -> tuple[int, int] | None:
    try:
        found = file.stat()
    except OSError:
        return None
    return found.st_ino, found.st_mtime_ns


async def happens(event: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), seconds)
    return event.is_set()
