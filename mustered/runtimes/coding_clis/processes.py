"""Starting a command with a small environment, and leaving none of its processes behind."""

import asyncio
import os
import signal
import sys
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, nullcontext, suppress
from pathlib import Path

import psutil

from mustered.machines import process_tree, run_cleanup
from mustered.machines.sandbox.resource_limits import Reserves
from mustered.model.runs import Failure, RunFailed
from mustered.runs.job import Job
from mustered.runtimes.coding_clis import confinement

_PASSED_ON = (
    *("HOME", "USER", "LOGNAME", "SHELL", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR"),
    *("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME", "XDG_STATE_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS"),
)
_LAST_OUTPUT_SECONDS = 2
_LINE_BYTES = 16 * 1024 * 1024


def environment(job: Job) -> dict[str, str]:
    passed = {name: os.environ[name] for name in (*_PASSED_ON, *job.connection.env) if name in os.environ}
    path = os.pathsep.join((os.environ.get("PATH", os.defpath), str(Path(sys.executable).parent)))
    own = {
        "MUSTERED_URL": job.url,
        "MUSTERED_TOKEN": job.token,
        "MUSTERED_ITEM": job.run.ref,
        run_cleanup.MARK: job.run.id,
    }
    return {**passed, "PATH": path, "PWD": str(job.folder), **own}


@asynccontextmanager
async def spawned(
    job: Job, argv: Sequence[str], more_variables: Mapping[str, str]
) -> AsyncIterator[asyncio.subprocess.Process]:
    job.folder.mkdir(parents=True, exist_ok=True)
    variables = {**environment(job), **more_variables}
    as_it_is = nullcontext((argv, variables))
    way = confinement.confined(job, argv, variables, more_variables) if job.connection.confined else as_it_is
    async with way as (argv, variables), _kept(job, argv, variables) as process:
        yield process


@asynccontextmanager
async def _kept(job: Job, argv: Sequence[str], variables: dict[str, str]) -> AsyncIterator[asyncio.subprocess.Process]:
    loop, reserves = asyncio.get_running_loop(), Reserves(job.folder)
    # Unlike create_subprocess_exec, this gives the transport, which can close pipes that others still hold.
    transport, protocol = await loop.subprocess_exec(
        lambda: asyncio.subprocess.SubprocessStreamProtocol(_LINE_BYTES, loop),
        *(sys.executable, "-E", "-P", process_tree.__file__, *argv),
        cwd=job.folder,
        env=variables,
        start_new_session=True,
    )
    process = asyncio.subprocess.Process(transport, protocol, loop)
    family: set[psutil.Process] = set()
    breach: str | None = None

    def kill() -> None:
        run_cleanup.kill(job.workspace, lambda run_id: run_id == job.run.id, family)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)

    async def watch() -> None:
        """Where `process_tree` cannot adopt orphans, a child that detaches is still known from when it was a child."""
        nonlocal breach
        while process.returncode is None and not (breach := reserves.breach(process.pid)):
            with suppress(psutil.Error):  # One look that fails must not end the run.
                family.update(psutil.Process(process.pid).children(recursive=True))
            await asyncio.sleep(0.2)
        kill()
        await asyncio.sleep(_LAST_OUTPUT_SECONDS)
        transport.close()

    watcher = asyncio.create_task(watch())
    try:
        yield process
    except Exception as error:
        if breach:
            raise RunFailed(Failure.ERROR, f"It was stopped: {breach}.") from error
        raise
    finally:
        watcher.cancel()
        kill()
        with suppress(TimeoutError):
            await asyncio.wait_for(process.wait(), _LAST_OUTPUT_SECONDS)
        transport.close()


async def lines(stream: asyncio.StreamReader | None) -> AsyncIterator[str]:
    assert stream
    while True:
        try:
            line = await stream.readline()
        except ValueError:
            line = b"(A line was too long to keep.)"
        if not line:
            return
        yield line.decode(errors="replace").rstrip("\r\n")
        await asyncio.sleep(0)  # A command that prints without pause must not keep the run from being stopped.


async def read_all(stream: asyncio.StreamReader | None, read: Callable[[str], None]) -> None:
    async for line in lines(stream):
        read(line)
