"""Starting a command with a small environment, and leaving none of its processes behind."""

import asyncio
import os
import signal
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import psutil

from mustered.agents.runtimes.job import Job
from mustered.model.runs import Failure, RunFailed

_PASSED_ON = (
    *("HOME", "USER", "LOGNAME", "SHELL", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR"),
    *("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME", "XDG_STATE_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS"),
)
_MARK = "MUSTERED_RUN"
_LINE_BYTES = 16 * 1024 * 1024


def environment(job: Job) -> dict[str, str]:
    passed = {name: os.environ[name] for name in (*_PASSED_ON, *job.connection.env) if name in os.environ}
    path = os.pathsep.join((os.environ.get("PATH", os.defpath), str(Path(sys.executable).parent)))
    own = {"MUSTERED_URL": job.url, "MUSTERED_TOKEN": job.token, "MUSTERED_ITEM": job.run.ref, _MARK: job.run.id}
    return {**passed, "PATH": path, "PWD": str(job.folder), **own}


@asynccontextmanager
async def spawned(job: Job, argv: Sequence[str], env: Mapping[str, str]) -> AsyncIterator[asyncio.subprocess.Process]:
    job.folder.mkdir(parents=True, exist_ok=True)
    pipe = asyncio.subprocess.PIPE
    try:
        process = await asyncio.create_subprocess_exec(
            *argv,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            cwd=job.folder,
            env={**environment(job), **env},
            start_new_session=True,
            limit=_LINE_BYTES,
        )
    except OSError as error:
        raise RunFailed(Failure.ERROR, f"{argv[0]} cannot be started: {error.strerror}") from None
    family: set[psutil.Process] = set()

    def kill() -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        kill_leftovers(job.run.id, family)

    async def watch() -> None:
        """A child that detaches and drops the mark is still known from when it was a child."""
        with suppress(psutil.Error):
            root = psutil.Process(process.pid)
            while process.returncode is None:
                family.update(root.children(recursive=True))
                await asyncio.sleep(0.2)
        # Children that outlive the command would hold its pipes open.
        kill()

    watcher = asyncio.create_task(watch())
    try:
        yield process
    finally:
        watcher.cancel()
        kill()
        with suppress(TimeoutError):
            await asyncio.wait_for(process.wait(), 5)


def kill_leftovers(run_id: str, known: set[psutil.Process] | None = None) -> None:
    """Every process that carries the run's mark, with its descendants. This also works after a restart."""
    doomed = set(known or ())
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get(_MARK) == run_id:
                doomed.add(process)
    for process in list(doomed):
        with suppress(psutil.Error):
            doomed.update(process.children(recursive=True))
    for process in doomed:
        with suppress(psutil.Error):
            process.kill()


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
