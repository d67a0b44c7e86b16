"""A job on a worker. The runtimes cannot tell it from one in the server."""

import asyncio
import inspect
import os
import shutil
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from itertools import accumulate
from pathlib import Path
from typing import Any, TypeVar

from mustered.code.task_clones import temporary_files
from mustered.machines import run_cleanup
from mustered.machines.browser import tabs
from mustered.machines.machine import Here
from mustered.model.code import TASK_BRANCHES
from mustered.model.connections import Connection
from mustered.model.errors import MusteredError
from mustered.model.frozen import frozen
from mustered.registry.action import to_json
from mustered.registry.catalog import Catalog
from mustered.runs.job import Job, Terms
from mustered.runtimes import loader
from mustered.store.json_rows import typed
from mustered.store.state import calls, runs
from mustered.store.state.calls import Entry
from mustered.store.state.runs import Said
from mustered.store.state.secret_mask import Mask
from mustered.workers.hosted_runs import Posting
from mustered.workers.worker_socket import Line

T = TypeVar("T")

_LOOK_SECONDS = 0.25
_PATCHES_CHARS = 200_000
"""Of one step. With its text and its pictures, they fit in a message."""


@dataclass
class _Uplink:
    line: Line
    run_id: str
    lines: int = 0


class _SharedMask(Mask):
    """The server learns what a command is given here, since comments and pushes are checked there."""

    def __init__(self, here: Here, uplink: _Uplink, posting: Posting) -> None:
        self._uplink: _Uplink | None = None
        super().__init__(here.state, [posting.secret or ""])
        self._uplink = uplink
        self.learn(value for name in posting.connection.env if self(value := os.environ.get(name, "")) != value)

    def learn(self, secrets: Iterable[str]) -> None:
        super().learn(secrets := list(secrets))
        if self._uplink and secrets:
            self._uplink.line.tell("secrets", run=self._uplink.run_id, secrets=secrets)


@frozen
class _PostedJob(Job):
    uplink: _Uplink = field(kw_only=True)

    def _keep(self, entry: Entry) -> None:
        """Only about as much is sent as is kept. The server masks it again, and cuts it after that."""
        self.uplink.lines += 1
        if self.uplink.lines <= runs.MOST_LINES or entry.kind is Said.NOTE:
            most = 2 * runs.LINE_CHARS
            sizes = accumulate(min(len(edit.patch), most) for edit in entry.edits)
            edits = tuple(
                replace(edit, patch=edit.patch[: most * (size <= _PATCHES_CHARS)])
                for edit, size in zip(entry.edits, sizes, strict=True)
            )
            sent = replace(entry, text=entry.text[:most], edits=edits, pictures=calls.within_limits(entry.pictures))
            self.uplink.line.tell("record", run=self.run.id, **to_json(sent))

    def _update(self, values: dict[str, Any]) -> None:
        super()._update(values)
        self.uplink.line.tell("report", run=self.run.id, **{name: getattr(self.current, name) for name in values})

    async def ask(self, request: Callable[..., Awaitable[T]], *arguments: Any) -> T:
        answer = await self.uplink.line.request(request.__name__, run=self.run.id, given=arguments)
        result: T = typed(inspect.signature(request).return_annotation, answer)
        return result


async def host(here: Here, line: Line, posting: Posting) -> None:
    run, uplink = posting.run, _Uplink(line, posting.run.id)
    posting.rules.adopt(here.state)
    terms = {term.name: getattr(posting, term.name) for term in fields(Terms)}
    terms["connection"] = _with_own_program(posting.connection)
    mask, folder = _SharedMask(here, uplink, posting), here.path(posting.folder)
    no_actions = Catalog({})  # The server answers for its tools.
    job = _PostedJob(
        **terms, catalog=no_actions, workspace=here.workspace, db=here.state, folder=folder, mask=mask, uplink=uplink
    )
    runs.save(here.state, run)
    for name in (name for name in job.connection.env if name not in os.environ):
        job.record(Said.NOTE, f"The variable {name} is not set on this worker.")
    watcher = asyncio.create_task(_report_commits(job))
    try:
        await loader.run(job)
    finally:
        watcher.cancel()
        runs.remove(here.state, run.id)  # This ends its shell's command.
        await asyncio.shield(asyncio.to_thread(tabs.chore, here.workspace))


def clear_leftovers(here: Here) -> None:
    """Of the runs that this worker had when it was killed."""
    earlier = {run.id for run in runs.find(here.state)}
    run_cleanup.clear(here.workspace, earlier.__contains__)
    for run_id in earlier:
        runs.remove(here.state, run_id)
    temporary_files.sweep(here)


def _with_own_program(connection: Connection) -> Connection:
    """The server's full path may not exist here. In a container, the image has the program."""
    if not connection.command:
        return connection
    program, *arguments = connection.command
    found = shutil.which(program) or shutil.which(Path(program).name) or program
    return replace(connection, command=(found, *arguments))


async def _report_commits(job: _PostedJob) -> None:
    """A command's own `git commit` shows only as a new file for the branch."""
    seen: list[tuple[int, int]] = []
    while True:
        await asyncio.sleep(_LOOK_SECONDS)
        with suppress(OSError, MusteredError):
            files = (job.folder / ".git/refs/heads" / TASK_BRANCHES).glob("*")
            if (now := [(found.st_ino, found.st_mtime_ns) for found in map(Path.lstat, files)]) != seen:
                seen = now
                await job.uplink.line.request("save", run=job.run.id)
