"""The server's side of a run that a worker hosts. It holds the real job, and does for the worker what that asks."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from itertools import accumulate
from typing import Annotated, Any

from pydantic import BaseModel, Field, TypeAdapter

from mustered.code.task_clones import task_folders
from mustered.machines import run_folders
from mustered.machines.machine import Rules
from mustered.model.errors import MusteredError
from mustered.model.frozen import frozen
from mustered.registry.action import Json, to_json
from mustered.runs import steering_requests
from mustered.runs.job import Job, Terms
from mustered.runtimes import builtin_requests
from mustered.store.session import DAEMON, Session
from mustered.store.state.calls import Entry
from mustered.store.state.runs import Said
from mustered.store.state.vault import Undecryptable
from mustered.workers.worker_keys import SECRETS
from mustered.workers.worker_socket import Line

_REQUESTS = builtin_requests.ALL | steering_requests.ALL
_ENTRY = TypeAdapter(Entry)
_STOP_SECONDS = 15
_SECRETS_CHARS = 64_000
"""For each worker, newest first. Every mask is built from them."""


@frozen
class Posting(Terms):
    """What a worker is given of a job."""

    folder: str
    rules: Rules


class _Report(BaseModel, extra="forbid"):
    steps: Annotated[int, Field(ge=0, lt=2**53)] = 0
    tokens: Annotated[int, Field(ge=0, lt=2**53)] | None = None
    cached_tokens: Annotated[int, Field(ge=0, lt=2**53)] | None = None
    cost: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None
    reached: str | None = None
    reply: str | None = None


@dataclass
class Posted:
    job: Job
    line: Line
    _requests: set[asyncio.Task[Any]] = field(default_factory=set)

    async def run(self) -> None:
        """However it ends, its processes are stopped and its commits fetched, if the worker is still there."""
        job = self.job
        terms = {term.name: getattr(job, term.name) for term in fields(Terms)}
        terms["run"] = replace(job.run, prompt=None, reasons=())
        posting = Posting(**terms, folder=run_folders.name_of(job.db, job.folder), rules=Rules.of(job.db))
        job.record(Said.NOTE, f"It runs on the worker {job.run.worker}.")
        try:
            await self.line.request("run", posting=to_json(posting))
        finally:
            for task in self._requests:
                task.cancel()
            with suppress(MusteredError, TimeoutError):
                await asyncio.wait_for(self.line.request("stop", run=job.run.id), _STOP_SECONDS)
                await self._save()

    async def answer(self, what: str, arguments: dict[str, Any]) -> Json:
        job = self.job
        if what == "record":
            job.enter(_ENTRY.validate_python(arguments))
        elif what == "report":
            self._report(_Report(**arguments).model_dump(exclude_unset=True))
        elif what == "secrets":
            self._learn(arguments["secrets"])
        elif job.current.ended:
            raise MusteredError("the run has ended")
        elif what == "save":
            await self._save()
        else:
            self._requests.add(task := asyncio.create_task(_REQUESTS[what](job, *arguments["given"])))
            task.add_done_callback(self._requests.discard)
            return to_json(await task)
        return None

    def _report(self, values: dict[str, Any]) -> None:
        if self.job.current.reply:  # From end_run, which the worker does not see.
            values.pop("reply", None)
        if values:
            self.job.report(**values)

    def _learn(self, secrets: list[str]) -> None:
        db, worker, before = self.job.db, self.job.run.worker or "", []
        with suppress(Undecryptable):
            before = (SECRETS.secret(db, worker) or "").splitlines()
        told = (line for secret in secrets if len(secret) <= _SECRETS_CHARS for line in secret.splitlines())
        lines = list(dict.fromkeys((*told, *before)))
        kept = lines[: sum(total <= _SECRETS_CHARS for total in accumulate(map(len, lines)))]
        if kept != before:
            SECRETS.put(db, worker, worker, "\n".join(kept))
        self.job.mask.learn(kept)

    async def _save(self) -> None:
        try:
            await asyncio.to_thread(
                Session.run, self.job.workspace, DAEMON, lambda s: task_folders.save(s, self.job.run)
            )
        except MusteredError as error:
            self.job.record(Said.NOTE, f"Its latest commits could not be copied from the worker: {error.message}")
