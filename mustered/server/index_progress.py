"""Progress while a clone's history is indexed for the first time, for the log and for the pages that need it."""

import logging
import threading
from functools import partial

from mustered.daemon import logs
from mustered.store.index import timeline
from mustered.store.session import DAEMON, Session
from mustered.store.workspace import Workspace

log = logging.getLogger("mustered")

_percents: dict[tuple[object, str], int] = {}
"""Of the long steps under way, each with its organization."""
_readers: dict[Workspace, threading.Thread] = {}
_starting = threading.Lock()


def note(step: str, done: int, total: int) -> None:
    if not total:  # An import also tells of steps that it cannot measure.
        return
    key = logs.organization(), step
    percent, before = done * 100 // total, _percents.get(key, -1)
    _percents[key] = percent
    if done == total - 1:
        _percents.pop(key, None)
    if percent // 10 != before // 10:
        log.info("%s: %d%%", step, percent)


def history(session: Session) -> int | None:
    """How many percent of the history are indexed, or None once that is done. Asking sets it going."""
    if timeline.is_built(session.workspace):
        return None
    with _starting:
        reader = _readers.get(session.workspace)
        if not (reader and reader.is_alive()):
            reader = logs.thread("history", partial(Session.run, session.workspace, DAEMON, _build))
            _readers[session.workspace] = reader
            reader.start()
    while reader.is_alive():  # A short history is waited for.
        if (percent := _percents.get((logs.organization(), timeline.STEP))) is not None:
            return percent
        reader.join(0.05)
    return None


def _build(session: Session) -> None:
    with timeline.current(session.workspace, session.view):
        pass
