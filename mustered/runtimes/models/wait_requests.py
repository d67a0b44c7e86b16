"""What a run that waits for its provider tells the board. These are answered on the server, wherever the job runs."""

import sqlite3
from collections.abc import Callable
from contextlib import suppress

from mustered.model.errors import MusteredError
from mustered.model.runs import Run, RunStatus
from mustered.runs import provider_waits
from mustered.runs.job import Job
from mustered.store.disk.sqlite import atomic
from mustered.store.session import Session
from mustered.store.state import runs


async def begin_wait(job: Job, text: str, seconds: float | None, in_all: float) -> bool:
    """Returns False where the run should end instead. `seconds` is None while a call is still open."""
    may_wait = in_all < provider_waits.MOST_SECONDS

    def begin(session: Session, run: Run) -> None:
        nonlocal may_wait
        if may_wait := seconds is None or provider_waits.is_worth_it(session, run, in_all):
            provider_waits.begin(session, run, job.mask(text), seconds)

    await _write(job, begin)
    return may_wait


async def end_wait(job: Job) -> None:
    await _write(job, lambda session, run: provider_waits.end(session, run.id))


REQUESTS = {request.__name__: request for request in (begin_wait, end_wait)}


async def _write(job: Job, change: Callable[[Session, Run], None]) -> None:
    def work(session: Session) -> None:
        with atomic(session.state):
            for run in runs.find(session.state, RunStatus.RUNNING, id=job.run.id):
                change(session, run)

    with suppress(MusteredError, sqlite3.OperationalError):  # A full disk must not cost the run its conversation.
        await job.in_session(work)
