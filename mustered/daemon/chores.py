"""The leader's work besides following the branch. Each chore runs in a thread of its own, so none holds up another."""

import logging
import threading
import time
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from mustered.daemon import logs
from mustered.model.errors import MusteredError
from mustered.registry.feature import Chore, Feature
from mustered.store.disk import moved_workspace
from mustered.store.disk.disk_errors import explained
from mustered.store.disk.locks import locked
from mustered.store.session import DAEMON, Session
from mustered.store.workspace import Workspace
from mustered.tracker.sync import leadership

log = logging.getLogger("mustered")

_REST_SECONDS = 0.25
_NEWS_REST = 30
"""A chore is slow when the server is busy, so a change calls it again only after this many times what it last took."""
_LONGEST_NEWS_REST_SECONDS = 2
_AFTER_A_FAULT_SECONDS = 30
_STOPPING_SECONDS = 4
_PACE_SECONDS = 2


def do(workspace: Workspace, chore: Chore) -> float:
    """Only one process on a clone does a chore at a time, and only while the clone leads."""
    moved_workspace.refuse(workspace.git_dir)
    with explained(workspace.git_dir), locked(workspace.private / f"{chore.name}.lock", wait=False) as is_ours:
        if is_ours and not Session.run(workspace, DAEMON, leadership.other_leader):
            return chore.do(workspace)
    return _AFTER_A_FAULT_SECONDS


def do_all(workspace: Workspace, features: Sequence[Feature]) -> None:
    """A chore that fails holds up no other. The first error is raised at the end."""
    for feature in features:
        feature.before_tick(workspace)
    done, errors = [], []
    for chore in (chore for feature in features for chore in feature.chores()):
        try:
            do(workspace, chore)
            done.append(chore)
        except MusteredError as error:
            errors.append(error)
    # A service takes about one message a second for an address, and there may be no later pass for the rest.
    for chore in done:
        while chore.drains and (seconds := do(workspace, chore)) <= _PACE_SECONDS:
            time.sleep(seconds)
    if errors:
        raise errors[0]


def stop_all(chores: Iterable["ChoreThread"]) -> None:
    """Side by side. One that takes too long ends with the process, and is taken up at the next start."""
    deadline, threads = time.monotonic() + _STOPPING_SECONDS, [logs.thread("stop", chore.stop) for chore in chores]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(deadline - time.monotonic(), 0))


class ChoreThread:
    def __init__(self, workspace: Workspace, chore: Chore) -> None:
        self.workspace = workspace
        self.chore = chore
        self._asleep: tuple[datetime, datetime] | None = None
        """From when until when, by the workspace's clock, which may jump either way."""
        self._has_news = False
        self._rested = self._ready_for_news = 0.0
        self._trouble: str | None = None
        self._thread = threading.Thread()

    def poke(self, *, changed: bool) -> None:
        self._has_news |= changed
        if self._thread.is_alive() or time.monotonic() < self._rested:
            return
        is_asleep = self._asleep and self._asleep[0] <= self.workspace.clock() < self._asleep[1]
        if not is_asleep or (self._has_news and not self._trouble and time.monotonic() >= self._ready_for_news):
            self._has_news = False
            self._thread = logs.thread(self.chore.name, self._work)
            self._thread.start()

    def stop(self) -> None:
        if self._thread.ident is not None:
            if self.chore.stop:
                self.chore.stop(self.workspace)
            self._thread.join()

    def _work(self) -> None:
        started, begun = self.workspace.clock(), time.monotonic()
        try:
            seconds, self._trouble = do(self.workspace, self.chore), None
        except Exception as error:
            if str(error) != self._trouble:
                log.warning("%s: %s", self.chore.name, error, exc_info=not isinstance(error, MusteredError))
            seconds, self._trouble = _AFTER_A_FAULT_SECONDS, str(error)
        self._asleep = started, started + timedelta(seconds=seconds)
        if not self.chore.is_awaited:
            now = time.monotonic()
            self._rested = now + _REST_SECONDS
            self._ready_for_news = now + min((now - begun) * _NEWS_REST, _LONGEST_NEWS_REST_SECONDS)
