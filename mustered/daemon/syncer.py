"""Syncing by itself, in a thread of its own so that a slow remote never holds up the daemon."""

import logging
import sqlite3
import threading
import time
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from mustered.daemon import logs
from mustered.model.errors import MusteredError
from mustered.model.times import instant
from mustered.store.disk.disk_errors import explained
from mustered.store.disk.sqlite import atomic
from mustered.store.session import Session
from mustered.store.state import revoked_ids, state, sync_record
from mustered.store.state.sync_record import Outage
from mustered.store.workspace import Workspace
from mustered.tracker.sync import sync
from mustered.tracker.team import alerts

log = logging.getLogger("mustered")

FETCH_SECONDS = 15.0
_LOOK_SECONDS = 1.0
_LONGEST_RETRY_SECONDS = 120.0
_OUTAGE = timedelta(minutes=5)
_OUTAGE_FAILURES = 3


def tell_of_outage(session: Session) -> None:
    """Once an outage, and only when syncs keep failing: a blip is none."""
    db = session.state
    with atomic(db):
        seen, record = sync_record.outage(db), sync_record.load(db)
        if not (seen.is_new and record.approved_url):
            return
        failures, since = seen.failures + 1, seen.since or instant(session.now)
        sync_record.save_outage(db, Outage(failures, since))
        if record.rewritten or (failures >= _OUTAGE_FAILURES and since <= instant(session.now - _OUTAGE)):
            text = f"The board is not syncing: {record.trouble}"
            alerts.alert(session, alerts.operators(session), text, once=f"sync {since}", page="/settings#sync")


class Syncer:
    """Pushes a second after a commit or a revocation, fetches now and then, and backs off while that fails."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._stopping = threading.Event()
        self._thread = logs.thread("sync", self._loop)

    def start(self) -> None:
        self._thread.start()

    def is_alive(self) -> bool:
        return self._thread.is_alive()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join(timeout=5)

    def _loop(self) -> None:
        synced, due, failures = None, 0.0, 0
        while not self._stopping.wait(_LOOK_SECONDS):
            try:
                with explained(self.workspace.git_dir):
                    with state.opened(self.workspace) as db:
                        here = self.workspace.head(), revoked_ids.count(db)
                    if time.monotonic() < due and (failures or here == synced):
                        continue
                    synced = here
                    did = sync.run(self.workspace).did if sync.is_enabled(self.workspace) else ()
                for line in did:
                    log.info("%s", line)
                failures = 0
            except Exception as error:
                if not failures:
                    log.warning("sync: %s", error, exc_info=not isinstance(error, MusteredError))
                failures += 1
                # A sync records only the failures that it expects. On a full disk, not even this can be recorded.
                with suppress(MusteredError, OSError, sqlite3.Error), state.opened(self.workspace) as db, atomic(db):
                    sync_record.save(db, replace(sync_record.load(db), trouble=str(error)))
            due = time.monotonic() + (
                min(2.0 ** min(failures, 10), _LONGEST_RETRY_SECONDS) if failures else FETCH_SECONDS
            )
