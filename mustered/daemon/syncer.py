"""Syncing by itself, in a thread of its own so that a slow remote never holds up the daemon."""

import logging
import threading
import time

from mustered.actions import syncing
from mustered.model.errors import MusteredError
from mustered.store.workspace import Workspace

log = logging.getLogger("mustered")

FETCH_SECONDS = 15.0
_LOOK_SECONDS = 1.0
_LONGEST_RETRY_SECONDS = 120.0


class Syncer:
    """Pushes a second after a commit, fetches now and then, and backs off while that fails."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._loop, name="sync", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join(timeout=5)

    def _loop(self) -> None:
        synced_head, due, failures = None, 0.0, 0
        while not self._stopping.wait(_LOOK_SECONDS):
            try:
                head = self.workspace.head()
                if time.monotonic() < due and (failures or head == synced_head):
                    continue
                synced_head = head
                if syncing.is_enabled(self.workspace):
                    result = syncing.run(self.workspace)
                    for line in result.did:
                        log.info("%s", line)
                failures = 0
            except Exception as error:
                if not failures:
                    log.warning("sync: %s", error, exc_info=not isinstance(error, MusteredError))
                failures += 1
            due = time.monotonic() + (
                min(2.0 ** min(failures, 10), _LONGEST_RETRY_SECONDS) if failures else FETCH_SECONDS
            )
