"""The command runtime: a coding CLI, or any program, with the briefing on its standard input."""

import asyncio
import shutil
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path

from mustered.machines import run_cleanup
from mustered.model.connections import Preset
from mustered.model.runs import Failure, RunFailed
from mustered.runs import conversations
from mustered.runs.job import Job, OutOfSteps
from mustered.runtimes import command_checks
from mustered.runtimes.coding_clis import (
    confinement,
    hooks,
    login_renewal,
    login_secrets,
    presets,
    processes,
    session_files,
)
from mustered.runtimes.coding_clis.claude_code import Claude
from mustered.runtimes.coding_clis.codex import Codex
from mustered.runtimes.contract import Driver

_PRESETS: dict[Preset | None, type[presets.Events]] = {Preset.CLAUDE: Claude, Preset.CODEX: Codex}


async def run(job: Job) -> None:
    if job.connection.confined:
        job = confinement.as_seen_inside(job)
        await login_renewal.when_due(job, _run_once)
    try:
        await _run_once(job)
    except RunFailed as error:
        # Another kind of failure would meet a new conversation too, and after a step it would do work twice.
        if not job.earlier or error.failure is not Failure.ERROR or job.current.steps:
            raise
        await _run_once(job.afresh(f"the earlier one could not be resumed ({str(error).strip().rstrip('.')})"))


async def _run_once(job: Job) -> None:
    # Only this user can read the folder, and it lies outside the working one: the token is never an argument.
    private = run_cleanup.private_folder(job.workspace, job.run.id)
    private.mkdir(mode=0o700, parents=True)
    try:
        with run_cleanup.if_host_dies(job.workspace, job.run.id), login_secrets.masked(job):
            if job.connection.preset is Preset.ACP:
                from mustered.runtimes.coding_clis import acp_agent

                await acp_agent.run(job)
            elif cli := _PRESETS.get(job.connection.preset):
                await _converse(cli(job), private)
            else:
                await _drive(job, presets.Plain(job), (), {})
    finally:
        shutil.rmtree(private, ignore_errors=True)


async def _converse(cli: presets.Events, private: Path) -> None:
    job = cli.job
    if not cli.keeps_its_session:
        return await _steer(cli, private)
    files, is_worth_keeping = session_files.SessionFiles(job, cli.sessions_folder, cli.session_file), False
    cli.files = files
    await files.lay_out()
    try:
        await _steer(cli, private)
        is_worth_keeping = True
    except OutOfSteps:
        is_worth_keeping = True
        raise
    finally:
        cli.session_id = cli.session_id or (job.earlier.handle if job.earlier else "")
        if file := await asyncio.to_thread(files.find, cli.session_id):
            text = session_files.read(file) if is_worth_keeping and cli.last_tokens else ""
            if not job.connection.confined:
                await cli.forget(file)
            if text:
                await job.ask(conversations.keep, cli.session_id, cli.first_tokens, cli.last_tokens, text)


async def _steer(cli: presets.Events, private: Path) -> None:
    job = cli.job
    async with nullcontext() if job.is_renewal else hooks.listening(job, cli.dialect, private) as hook:
        if hook:
            job = replace(job, connection=replace(job.connection, hosts=(*job.connection.hosts, hook.url)))
        await _drive(job, cli, await cli.arguments(private, hook), cli.variables())


async def _drive(job: Job, driver: presets.Plain, arguments: Sequence[str], variables: Mapping[str, str]) -> None:
    async with processes.spawned(job, [*job.connection.command, *arguments], variables) as process:
        side_work = [
            asyncio.create_task(_feed(process, job.earlier.follow_up if job.earlier else job.briefing)),
            asyncio.create_task(processes.read_all(process.stderr, driver.read_error)),
        ]
        try:
            async for line in processes.lines(process.stdout):
                driver.read(line)
                await driver.catch_up()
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
