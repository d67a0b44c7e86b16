"""Having a confined CLI renew the user's login, in an empty folder, before a run that the login would not outlast."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from platformdirs import user_state_path

from mustered.machines import run_cleanup
from mustered.model.runs import RunFailed
from mustered.runs.job import Job
from mustered.runtimes.coding_clis import logins, vendors
from mustered.store.disk.locks import locked
from mustered.store.state.runs import Said

_PROMPT = "This only checks your login. Use no tool, and reply with the one word OK."
_SECONDS = 60
_MARGIN_SECONDS = 600
"""A CLI takes a token for expired some minutes early."""

_unused: set[tuple[str, frozenset[tuple[str, float]]]] = set()
"""What an agent's CLI answered without renewing, as when it has a key too."""


async def when_due(job: Job, drive: Callable[[Job], Awaitable[None]]) -> None:
    vendor = vendors.of(job.connection)
    if not (vendor and job.run.expires):
        return
    until = datetime.fromisoformat(job.run.expires).timestamp() + _MARGIN_SECONDS
    async with _turn(vendor.name):
        due = logins.expiring(vendor, until)
        if not due or (job.run.agent_id, due) in _unused:
            return
        try:
            with run_cleanup.scratch() as folder:
                await asyncio.wait_for(
                    drive(replace(job, folder=Path(folder), briefing=_PROMPT, earlier=None, is_renewal=True)), _SECONDS
                )
        except (RunFailed, TimeoutError) as error:
            job.record(Said.NOTE, f"While renewing its login: {str(error) or f'no answer in {_SECONDS} seconds.'}")
        else:
            _unused.add((job.run.agent_id, due & logins.expiring(vendor, until)))


@asynccontextmanager
async def _turn(name: str) -> AsyncIterator[None]:
    """A refresh token works once, and all of this user's workspaces share it."""
    while True:
        with locked(user_state_path("mustered", ensure_exists=True) / f"{name}.lock", wait=False) as is_mine:
            if is_mine:
                yield
                return
        await asyncio.sleep(0.1)
