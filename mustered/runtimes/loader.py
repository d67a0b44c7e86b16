"""Finding a runtime's code. Each is imported only when it is wanted, and mypy finds one that is missing here."""

import asyncio
from typing import assert_never

from mustered.model.runtimes import Runtime
from mustered.runs.job import Job
from mustered.runtimes.contract import Driver


def driver(runtime: Runtime) -> Driver:
    match runtime:
        case Runtime.MCP:
            from mustered.runtimes.mcp_client import DRIVER
        case Runtime.BUILTIN:
            from mustered.runtimes.builtin import DRIVER
        case Runtime.COMMAND:
            from mustered.runtimes.command import DRIVER
        case Runtime.WEBHOOK:
            from mustered.runtimes.webhook import DRIVER
        case Runtime.CLAUDE_ROUTINE:
            from mustered.runtimes.claude_routine import DRIVER
        case _:
            assert_never(runtime)
    return DRIVER


async def run(job: Job) -> None:
    """The import happens in a thread, since other runs share this one."""
    assert job.run.runtime
    found = await asyncio.to_thread(driver, job.run.runtime)
    assert found.run
    await found.run(job)
