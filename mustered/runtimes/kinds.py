"""Finding the code of a run's runtime."""

import asyncio
from collections.abc import Awaitable, Callable
from importlib import import_module

from mustered.model.connections import Runtime
from mustered.model.runs import Run
from mustered.runs.job import Job

_MODULES = {
    Runtime.BUILTIN: "builtin_loop",
    Runtime.COMMAND: "command",
    Runtime.WEBHOOK: "webhook",
    Runtime.CLAUDE_ROUTINE: "claude_routine",
}


async def driver(run: Run) -> Callable[[Job], Awaitable[None]]:
    """Importing one can take seconds, and other runs share this thread."""
    assert run.runtime
    module = await asyncio.to_thread(import_module, f"mustered.runtimes.{_MODULES[run.runtime]}")
    drive: Callable[[Job], Awaitable[None]] = module.run
    return drive
