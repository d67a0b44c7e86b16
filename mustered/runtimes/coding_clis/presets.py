"""What all presets share: how a command is called, and how what it prints is read."""

import asyncio
import json
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from mustered.model.runs import REPLY_CHARS, Failure, RunFailed
from mustered.runs.job import Job, OutOfSteps
from mustered.runtimes.coding_clis import session_files
from mustered.runtimes.coding_clis.complaints import failure_in
from mustered.runtimes.coding_clis.hooks import Dialect, Hook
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

    def step(self, name: str, arguments: Any) -> None:
        self.steps += 1
        if self.steps > (self.job.connection.steps or self.steps):
            raise OutOfSteps
        self.job.record(
            Said.TOOL_CALL, f"{name.removeprefix('mcp__mustered__')} {json.dumps(arguments, ensure_ascii=False)}"
        )
        self.job.report(steps=self.steps)


@dataclass
class Events(Plain, ABC):
    """A CLI that prints one JSON event a line, has hooks, and can resume a session."""

    dialect: ClassVar[Dialect]
    sessions_folder: ClassVar[str]
    session_file: ClassVar[str]

    error: RunFailed | None = None
    succeeded: bool = False
    session_id: str = ""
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


def text_in(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(part.get("text", f"({part.get('type')})") for part in content)
    return content if isinstance(content, str) else json.dumps(content or "")
