"""Waiting out a provider's short limits and faults inside a run, so that its conversation is kept."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import timedelta
from typing import TypeVar

from mustered.model.runs import RunFailed
from mustered.model.words import counted
from mustered.runs import refusals
from mustered.runs.job import Job
from mustered.runs.provider_waits import SILENCE_SECONDS
from mustered.runtimes.models.wait_requests import begin_wait, end_wait
from mustered.store.state.runs import Said

T = TypeVar("T")

_FIRST_SECONDS, _LONGEST_SECONDS = 2, 30
_LOOK_SECONDS = 0.2


async def until_answered(job: Job, call: Callable[[], Awaitable[T]]) -> T:
    """Where the wait would be long, the failure ends the run, and the queue takes over."""
    source, step, waited = job.connection.source, _FIRST_SECONDS, 0.0
    while True:
        try:
            return await _saying_if_slow(job, call)
        except RunFailed as failed:
            if not failed.failure.is_passing:
                raise
            seconds = max(failed.wait_seconds or 0, step)
            step, waited = min(2 * step, _LONGEST_SECONDS), waited + seconds
            if not await job.ask(begin_wait, f"{source} {refusals.STATES[failed.failure]}", seconds, waited):
                raise
            note = f"{refusals.in_words(source, failed)} Trying again in {counted(round(seconds), 'second')}."
            job.record(Said.NOTE, note)
        await job.sleep(seconds)
        await job.ask(end_wait)


async def _saying_if_slow(job: Job, call: Callable[[], Awaitable[T]]) -> T:
    """A model that thinks for minutes looks the same as one that will never answer, so the call is left open."""
    too_long = job.workspace.clock() + timedelta(seconds=SILENCE_SECONDS)
    answer, is_said = asyncio.ensure_future(call()), False
    try:
        while not (await asyncio.wait([answer], timeout=_LOOK_SECONDS))[0]:
            if not is_said and (is_said := job.workspace.clock() >= too_long):
                text = f"{job.connection.source} has not answered for over {SILENCE_SECONDS} seconds"
                await job.ask(begin_wait, text, None, 0)
                job.record(Said.NOTE, f"{text}. It may only be slow, so the run goes on waiting.")
    finally:
        answer.cancel()
    if is_said:
        await job.ask(end_wait)
    return answer.result()
