"""Steering Claude Code and Codex through their hooks, which they wait for between one step and the next."""

import asyncio
import json
import secrets
import shlex
import shutil
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mustered.model.errors import MusteredError
from mustered.model.frozen import frozen
from mustered.runs import steering_requests
from mustered.runs.job import Job
from mustered.runtimes.coding_clis import confinement, hook_client
from mustered.tracker.unseen_words import Unseen

SECONDS = 60
_MOST_CHARS = 9000
"""Both CLIs show the model only the start of a hook's text beyond about 10,000."""
_REQUEST_BYTES = 2**18
_BEFORE_A_TOOL, _STOP = "PreToolUse", "Stop"


def as_context(event: str, text: str) -> dict[str, Any]:
    return {"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}}


@frozen
class Dialect:
    with_results: tuple[str, ...]
    """The events whose answer goes to the model with its tools' results."""
    keep_going: Callable[[str], dict[str, Any]]
    """The answer to Stop that gives the model a text instead."""
    before_a_request: str | None = None
    """Needed where those come for each tool, since the turn's other tools were called without its text."""

    @property
    def events(self) -> list[str]:
        """The first comes before any tool is called."""
        return list(filter(None, dict.fromkeys((self.before_a_request, _BEFORE_A_TOOL, *self.with_results, _STOP))))


@frozen
class Hook:
    command: str
    folder: Path
    """The command can read it, also in the sandbox."""
    url: str
    """The command has to reach it."""


@dataclass
class Listener:
    job: Job
    dialect: Dialect
    secret: str = field(default_factory=secrets.token_hex)
    _is_delivering: bool = False
    _given: Unseen | None = None
    _is_in_a_request: bool = False
    """All so far has gone to the model, so whatever the CLI does next comes of the model's reply to it."""
    _turn: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # The run may have ended. Whatever a hook does not pass on stays unseen, and still holds up a merge.
        with closing(writer), suppress(ValueError, TypeError, ConnectionError, MusteredError):
            secret, event, last_words = json.loads(await reader.readline())
            if secrets.compare_digest(secret, self.secret):
                async with self._turn:
                    answer, was_printed = await self._answer(event, last_words), False
                    with suppress(ConnectionError):
                        writer.write(json.dumps(answer).encode() + b"\n")
                        was_printed = bool(await reader.readline())
                    if answer and not was_printed:  # The CLI gave up on its hook, so the next one tries again.
                        self._given = None

    async def _answer(self, event: str, last_words: str) -> dict[str, Any]:
        job, dialect = self.job, self.dialect
        if not self._is_delivering and event == dialect.events[0]:
            # Not sooner: a CLI whose hooks are switched off goes on getting the text with Mustered's results.
            await job.ask(steering_requests.deliver_by_runtime, True, True)
            self._is_delivering = self._is_in_a_request = True
        if event == dialect.before_a_request:
            self._is_in_a_request = True
            return {}
        if self._is_in_a_request:
            await job.ask(steering_requests.confirm, self._given.through if self._given else "")
            self._given, self._is_in_a_request = None, False
        if event == _STOP:
            self._given = await job.ask(steering_requests.before_ending, last_words, _MOST_CHARS)
            self._is_in_a_request = True
            return dialect.keep_going(self._given.text) if self._given else {}
        if event in dialect.with_results and self._is_delivering and not self._given:
            self._given = await job.ask(steering_requests.waiting, _MOST_CHARS)
            self._is_in_a_request = not dialect.before_a_request
            return as_context(event, self._given.text) if self._given else {}
        return {}


@asynccontextmanager
async def listening(job: Job, dialect: Dialect, private: Path) -> AsyncIterator[Hook]:
    listener, folder = Listener(job, dialect), private / confinement.HOOKS
    with closing(await asyncio.start_server(listener.serve, "127.0.0.1", limit=_REQUEST_BYTES, port=0)) as server:
        port = server.sockets[0].getsockname()[1]
        folder.mkdir()
        (folder / "address").write_text(f"{port} {listener.secret}")
        program = shutil.copyfile(hook_client.__file__, folder / "hook_client.py")
        yield Hook(shlex.join([*await confinement.python(job), str(program)]), folder, f"http://127.0.0.1:{port}")
