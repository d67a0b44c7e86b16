"""Progress while a clone's history is indexed for the first time, for the log and for the pages that need it."""

import logging
import threading
from functools import partial

from mustered.daemon import logs
from mustered.store import timeline
from mustered.store.session import DAEMON, Session
from mustered.store.workspace import Workspace

log = logging.getLogger("mustered")

_percents: dict[str, int] = {}
"""Of the long steps under way."""
_readers: dict[Workspace, threading.Thread] = {}
_starting = threading.Lock()


def note(step: str, done: int, total: int) -> None:
    if not total:  # An import also tells of steps that it cannot measure.
        return
    percent, before = done * 100 // total, _percents.get(step, -1)
    _percents[step] = percent
    if done == total - 1:
        _percents.pop(step, None)
    if percent // 10 != before // 10:
        log.info("%s: %d%%", step, percent)


def history(session: Session) -> int | None:
    """How many percent of the history are indexed, or None once that is done. Asking sets it going."""
    if timeline.is_built(session):
        return None
    with _starting:
        reader = _readers.get(session.workspace)
        if not (reader and reader.is_alive()):
            reader = logs.thread("history", partial(Session.run, session.workspace, DAEMON, _build))
            _readers[session.workspace] = reader
            reader.start()
    while reader.is_alive():  # A short history is waited for.
        if (percent := _percents.get(timeline.STEP)) is not None:
            return percent
        reader.join(0.05)
    return None


def _build(session: Session) -> None:
    with timeline.current(session):
        pass
