"""What all presets share: how a command is called, and how what it prints is read."""

import asyncio
import json
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar

from mustered.model.runs import REPLY_CHARS, Failure, RunFailed
from mustered.model.steps import Edit
from mustered.runs.job import Job, OutOfSteps
from mustered.runtimes.call_reports import relative, without_surroundings
from mustered.runtimes.coding_clis import session_files
from mustered.runtimes.coding_clis.complaints import failure_in
from mustered.runtimes.coding_clis.hooks import Dialect, Hook
from mustered.store.state.calls import Entry
from mustered.store.state.runs import Said

TOOL_SECONDS = 360
"""Both CLIs would give a tool a minute, and a connector's may take five."""


async def load_prices() -> None:
    """litellm, which has them, takes seconds to import, and other runs share this thread."""

    def load() -> object:
        from mustered.runtimes.models import prices

        return prices

    await asyncio.to_thread(load)


@dataclass
class Plain:
    """Any command. Its output is the transcript, and its exit status the outcome."""

    job: Job
    steps: int = 0
    tail: list[str] = field(default_factory=list)
    complaints: list[str] = field(default_factory=list)
    output: str = ""
    """An errand's reply is all that the command printed, or the end of that."""

    def __post_init__(self) -> None:
        self._before = self.job.current
        """It may have been started once already in this run, to renew its login or to resume."""

    def count(self, tokens: int, cost: float | None, cached: int | None = None) -> None:
        """What this start of the command has used so far, so that a run which is killed still counts."""
        before = self._before
        cached = before.cached_tokens if cached is None else (before.cached_tokens or 0) + cached
        self.job.count((before.tokens or 0) + tokens, (before.cost or 0) + (cost or 0) or None, cached)

    def read(self, line: str) -> None:
        masked = self.job.record(Said.OUTPUT, line)
        self.tail = [*self.tail[-19:], masked[:2000]]
        if self.job.run.errand:
            self.output = f"{self.output}\n{masked}"[-REPLY_CHARS:]

    async def catch_up(self) -> None:
        """After each line that it has read."""

    def read_error(self, line: str) -> None:
        self.complaints = [*self.complaints[-4:], self.job.record(Said.OUTPUT, line)[:2000]]

    def conclude(self, status: int) -> None:
        if status:
            said = " ".join(self.complaints or self.tail[-3:])
            raise self.job.failure(Failure.ERROR, f"The command exited with status {status}. {said}")
        self.job.report(reply=self.job.current.reply or (self.output or "\n".join(self.tail)).strip() or None)

    def step(self, call_id: str, tool: str, arguments: Any) -> None:
        """A call that counts towards the run's limit."""
        self.steps += 1
        if self.steps > (self.job.connection.steps or self.steps):
            raise OutOfSteps
        self.call(call_id, tool, arguments)
        self.job.report(steps=self.steps)

    def call(self, call_id: str, tool: str, arguments: Any) -> None:
        if isinstance(arguments, dict):
            arguments = {key: without_surroundings(key, value, self.job.folder) for key, value in arguments.items()}
        self.job.record_call(call_id, tool.removeprefix("mcp__mustered__"), arguments)

    def result(
        self,
        call_id: str,
        text: str,
        *,
        failed: bool,
        exit_code: int | None = None,
        edits: Iterable[Edit] = (),
        pictures: tuple[str, ...] = (),
    ) -> None:
        named = tuple(replace(edit, path=relative(edit.path, self.job.folder)) for edit in edits)
        self.job.enter(Entry(Said.TOOL_RESULT, text, call_id, failed, exit_code, named, pictures))


@dataclass
class Events(Plain, ABC):
    """A CLI that prints one JSON event a line, has hooks, and can resume a session."""

    dialect: ClassVar[Dialect]
    sessions_folder: ClassVar[str]
    session_file: ClassVar[str]

    error: RunFailed | None = None
    succeeded: bool = False
    session_id: str = ""
    files: session_files.SessionFiles | None = None
    """Where it keeps its session."""
    first_tokens: int = 0
    last_tokens: int = 0
    """Those of its first request to the model, and of its latest with the reply. A subagent's do not count."""

    @property
    def keeps_its_session(self) -> bool:
        return bool(self.job.run.item_id) and not self.job.is_renewal

    @abstractmethod
    async def arguments(self, private: Path, hook: Hook | None) -> list[str]: ...

    @abstractmethod
    def variables(self) -> dict[str, str]: ...

    async def forget(self, file: Path) -> None:
        """Takes the session out of the user's own history."""
        session_files.remove(file)

    def read(self, line: str) -> None:
        try:
            event = json.loads(line)
            self.on_event(event["type"], event)
        except (ValueError, KeyError, TypeError, AttributeError):
            super().read(line)

    def on_event(self, kind: str, event: dict[str, Any]) -> None: ...

    def conclude(self, status: int) -> None:
        if not self.succeeded:
            said = " ".join(self.complaints or self.tail[-3:])
            raise self.error or failure_in(self.job, f"The command ended with status {status} and no result. {said}")
