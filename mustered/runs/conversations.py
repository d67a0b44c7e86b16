"""What is kept of an agent's conversation about an item, so that its next run there can go on with it.

A runtime calls `await job.ask(keep, ...)` as its run ends. The next run's `job.earlier` is set if it should resume."""

import asyncio
import sqlite3
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta
from hashlib import sha256
from typing import Any

from mustered.model.frozen import frozen
from mustered.model.runs import Run, RunStatus
from mustered.model.times import instant
from mustered.rules import resuming
from mustered.runs.job import Earlier, Job
from mustered.store.disk.sqlite import atomic
from mustered.store.session import DAEMON, Session
from mustered.store.state import runs
from mustered.store.state.records import Table
from mustered.store.workspace import Workspace

KEPT_FOR = timedelta(hours=1)
MOST_CHARS = 4_000_000
BYTES_A_TOKEN = 4
_ENDED_WELL = (RunStatus.COMPLETED, RunStatus.OUT_OF_STEPS)


@frozen
class _Kept:
    run_id: str
    setting: str
    """A digest of all that must not have changed when it goes on."""
    used: str
    handle: str | None = None
    """None until the runtime has kept it."""
    size: resuming.Size | None = None


_KEPT = Table("conversation", _Kept)
_TEXTS = Table("conversation text", str)


async def keep(job: Job, handle: str, first_tokens: int, last_tokens: int, text: str = "") -> None:
    """The tokens are those of the run's first request, and of its last with the reply. `text` is whatever the runtime
    needs in order to go on, such as a CLI's session file. Leave out this call after an overflow."""
    if not job.run.item_id or len(text) > MOST_CHARS:
        return
    masked, key = await asyncio.to_thread(job.mask, runs.well_formed(text)), _key(job.run)

    def save() -> None:
        with atomic(job.db):
            if (kept := _KEPT.get(job.db, key)) and kept.run_id == job.run.id:
                size = resuming.Size(min(first_tokens, kept.size.opening) if kept.size else first_tokens, last_tokens)
                _KEPT.put(job.db, key, replace(kept, handle=handle, size=size, used=instant(job.workspace.clock())))
                _TEXTS.put(job.db, key, masked)

    job.saves(save)


async def kept_text(job: Job) -> str:
    """What `keep` was given for `job.earlier`, with its secrets masked."""
    return await asyncio.to_thread(job.mask, _TEXTS.get(job.db, _key(job.run)) or "") if job.earlier else ""


REQUESTS: dict[str, Callable[..., Any]] = {request.__name__: request for request in (keep, kept_text)}


def take_up(session: Session, run: Run, setting: object, follow_up: Callable[[Run], str]) -> Earlier | None:
    """As a run starts. A conversation serves one run, so it is not tried again after a run that broke on it."""
    db, key, digest = session.state, _key(run), sha256(repr(setting).encode()).hexdigest()
    kept, earlier = _KEPT.get(db, key), None
    last = runs.get(db, kept.run_id) if kept and kept.setting == digest else None
    if kept and kept.handle and kept.size and last and last.status in _ENDED_WELL:
        news, idle = follow_up(last), session.now - datetime.fromisoformat(kept.used)
        if resuming.is_cheaper(kept.size, idle, len(news.encode()) // BYTES_A_TOKEN, is_cached=last.cached_tokens != 0):
            earlier = Earlier(kept.handle, news)
    with atomic(db):
        _KEPT.put(db, key, _Kept(run.id, digest, instant(session.now), size=kept.size if kept and earlier else None))
        if not earlier:
            _TEXTS.delete(db, key)
    return earlier


def chore(workspace: Workspace) -> float:
    Session.run(workspace, DAEMON, lambda session: _forget_old(session.state, instant(session.now - KEPT_FOR)))
    return KEPT_FOR.total_seconds() / 6


def _forget_old(db: sqlite3.Connection, before: str) -> None:
    for key, kept in _KEPT.all(db).items():
        if kept.used < before and runs.has_ended(db, kept.run_id):
            with atomic(db):
                if _KEPT.get(db, key) == kept:
                    _KEPT.delete(db, key)
                    _TEXTS.delete(db, key)


def _key(run: Run) -> str:
    return f"{run.agent_id} {run.item_id}"
