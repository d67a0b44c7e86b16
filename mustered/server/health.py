"""`/healthz`: whether the server can do its job. It needs no credential, so no answer holds a path or a name."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable, Iterator

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from mustered.model.errors import Busy, MusteredError
from mustered.runs import limits
from mustered.server.live import Live
from mustered.store.disk import moved_workspace, wait_limits
from mustered.store.disk.locks import stuck_locks
from mustered.store.disk.read_only import is_read_only
from mustered.store.disk.sqlite import get_meta
from mustered.store.session import DAEMON, Session
from mustered.store.state import state

log = logging.getLogger("mustered")

Cause = tuple[str, str]
"""A code and a message."""
_ANSWER_SECONDS = 3
_FAILING_SECONDS = 60
"""The daemon's passes fail for a moment whenever a person merges or rebases in the checkout."""


async def respond(served: Callable[[], Iterable[Live]], _request: Request) -> Response:
    def look() -> dict[str, str]:
        with wait_limits.within(_ANSWER_SECONDS):
            return dict(cause for live in served() for cause in _causes(live))

    causes = [{"code": code, "message": message} for code, message in (await asyncio.to_thread(look)).items()]
    return JSONResponse({"status": "unhealthy", "causes": causes}, 503) if causes else JSONResponse({"status": "ok"})


def _causes(live: Live) -> Iterator[Cause]:
    workspace = live.workspace
    try:
        moved_workspace.refuse(workspace.git_dir)
    except moved_workspace.Gone as error:
        yield error.code, error.message
        return
    if live.closing:
        yield "stopping", "the server is stopping"
        return
    if is_read_only(workspace.private):
        yield "read_only", "the workspace cannot be written"
    elif limits.is_disk_full(workspace):
        yield "disk_full", "the workspace's disk is full"
    if any(stuck_locks(workspace.private)):
        yield "stuck_lock", "a suspended or stalled process holds a lock; `mustered doctor` names it"
    if live.has_lost_its_state():
        yield "state_lost", "the state was deleted or replaced while the server was running"
    yield from _unreadable(live)
    for part in live.dead_parts():
        yield f"{part}_dead", f"the server's {part} has ended; its log says why"
    if (since := live.watcher.failing_since) and time.monotonic() - since > _FAILING_SECONDS:
        yield "daemon_failing", "the daemon's passes keep failing; the server's log says why"


def _unreadable(live: Live) -> Iterator[Cause]:
    def read_state() -> None:
        with state.opened(live.workspace) as db:
            get_meta(db, "installation")

    def read_board() -> None:
        Session.run(live.workspace, DAEMON, lambda session: session.view.head)

    for part, read in {"state": read_state, "board": read_board}.items():
        try:
            read()
        except Busy:
            continue  # An index is being built, or the lock is reported as stuck.
        except Exception as error:
            log.warning("the %s cannot be read: %s", part, error, exc_info=not isinstance(error, MusteredError))
            yield f"{part}_unreadable", f"the {part} cannot be read; `mustered doctor` says why"
