"""The daemon's own commit holds `index.lock`, which would fail a person's git command. So it waits for a pause."""

import time

from mustered.store.git import checkouts
from mustered.store.workspace import Workspace

_AFTER_ONE_COMMIT = 0.1
_AFTER_SEVERAL = 0.8
_BURST_SECONDS = 1.5
_LONGEST_WAIT = 30.0


class CommitDelay:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._started = False
        self._waiting_since: float | None = None
        self._commits = [-_LONGEST_WAIT, -_LONGEST_WAIT]
        """When the last two commits that needed the daemon were seen."""
        self._is_new = False

    @property
    def is_awaited(self) -> bool:
        return self._waiting_since is not None

    def is_over(self, new_commit: bool) -> bool:
        self._is_new, first, self._started = new_commit, not self._started, True
        checkout = checkouts.find(self.workspace)
        if first or checkout is None:
            return True
        if self._waiting_since is not None and time.monotonic() - self._waiting_since > _LONGEST_WAIT:
            return True
        index = checkout.git_dir / "index"
        just_staged = index.exists() and 0 <= time.time() - index.stat().st_mtime < self._length()
        return not (new_commit or just_staged)

    def wait(self) -> float:
        """A pass wants to write. Returns how long to leave it."""
        now = time.monotonic()
        self._waiting_since = self._waiting_since or now
        if self._is_new:
            self._commits = [self._commits[1], now]
        return self._length()

    def end(self) -> None:
        self._waiting_since = None

    def _length(self) -> float:
        return _AFTER_SEVERAL if self._commits[1] - self._commits[0] < _BURST_SECONDS else _AFTER_ONE_COMMIT
