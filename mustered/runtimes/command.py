"""The command runtime: a coding CLI, or any program, with the briefing on its standard input."""

import asyncio
import shutil
from contextlib import suppress
from pathlib import Path

from mustered.machines import run_cleanup
from mustered.model.connections import Preset
from mustered.runs.job import Job
from mustered.runtimes import command_checks
from mustered.runtimes.coding_clis import confinement, login_renewal, login_secrets, presets, processes
from mustered.runtimes.contract import Driver

_PRESETS = {Preset.CLAUDE: presets.Claude, Preset.CODEX: presets.Codex}


async def run(job: Job) -> None:
    if job.connection.confined:
        job = confinement.as_seen_inside(job)
        await login_renewal.when_due(job, _run_once)
    await _run_once(job)


async def _run_once(job: Job) -> None:
    # Only this user can read the folder, and it lies outside the working one: the token is never an argument.
    private = run_cleanup.private_folder(job.workspace, job.run.id)
    private.mkdir(mode=0o700, parents=True)
    try:
        with run_cleanup.if_host_dies(job.workspace, job.run.id), login_secrets.masked(job):
            if job.connection.preset is Preset.ACP:
                from mustered.runtimes.coding_clis import acp_agent

                await acp_agent.run(job)
            else:
                await _drive(job, private)
    finally:
        shutil.rmtree(private, ignore_errors=True)


async def _drive(job: Job, private: Path) -> None:
    driver = _PRESETS.get(job.connection.preset or Preset.PLAIN, presets.Plain)(job)
    argv = [*job.connection.command, *await driver.arguments(private)]
    async with processes.spawned(job, argv, driver.variables()) as process:
        side_work = [
            asyncio.create_task(_feed(process, job.briefing)),
            asyncio.create_task(processes.read_all(process.stderr, driver.read_error)),
        ]
        try:
            await processes.read_all(process.stdout, driver.read)
            await asyncio.gather(*side_work)
        finally:
            for task in side_work:
                task.cancel()
        driver.conclude(await process.wait())


async def _feed(process: asyncio.subprocess.Process, text: str) -> None:
    assert process.stdin
    with suppress(ConnectionError):
        process.stdin.write(text.encode())
        await process.stdin.drain()
    process.stdin.close()


DRIVER = Driver(command_checks.connect, run, command_checks.faults)
