"""A second process for quick reads, while there are so many that one core is not enough.

It only reads in haste, and holds nothing. Whatever it leaves unanswered, for any reason, the server does itself.
"""

import asyncio
import gc
import logging
import math
import pickle
import signal
import sys
import time
from asyncio.subprocess import PIPE, Process
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from contextvars import Context
from functools import cache
from pathlib import Path
from typing import Any

from mustered import __version__
from mustered.actions import catalog
from mustered.actions.registry import ACTIONS, Action, Json
from mustered.store import haste, pool
from mustered.store.session import Caller
from mustered.store.workspace import Workspace

log = logging.getLogger("mustered")

_CROWD = 200
"""Reads within a second."""
_IDLE_SECONDS = 60
_STALL_SECONDS = 2
_RETRY_SECONDS = 60
_LENGTH_BYTES = 4
_TOO_SLOW = "too slow"


class Reader:
    """One for all of a server's organizations."""

    def __init__(self) -> None:
        self.pid: int | None = None
        self._asked: deque[float] = deque(maxlen=_CROWD)
        self._wanted_until = -math.inf
        self._is_stopped = False
        self._task: asyncio.Task[None] | None = None
        self._questions: asyncio.StreamWriter | None = None
        self._waiting: deque[asyncio.Future[Json]] = deque()

    async def read(self, action: Action, workspace: Workspace, caller: Caller, arguments: Mapping[str, Any]) -> Json:
        """None where it has no answer. Raises NoTime for a read that is too slow for haste."""
        if not self._is_wanted() or self._questions is None:
            return None
        self._waiting.append(waiting := asyncio.get_running_loop().create_future())
        question = action.name, str(workspace.git_dir), workspace.branch, caller, arguments, haste.SECONDS
        self._questions.write(pickle.dumps(question))
        if len(self._waiting) == 1:
            self._expect()
        if (answer := await waiting) == _TOO_SLOW:
            raise haste.NoTime
        return answer

    async def stop(self) -> None:
        self._is_stopped = True
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    def _is_wanted(self) -> bool:
        """Counts one more read. A crowd starts the process."""
        self._asked.append(now := time.monotonic())
        if len(self._asked) == _CROWD and now - self._asked[0] < 1 and not self._is_stopped:
            self._wanted_until = now + _IDLE_SECONDS
            if self._task is None or self._task.done():
                self._task = asyncio.create_task(self._run(), context=Context())  # Its log is no request's.
        return now < self._wanted_until

    async def _run(self) -> None:
        # Without -P it would import from the current folder, where a commit can write. Ctrl-C is for the server alone.
        command = sys.executable, "-P", "-m", __name__
        try:
            process = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, start_new_session=True)
            try:
                self.pid = process.pid
                await self._relay(process)
            finally:
                self.pid = self._questions = None
                while self._waiting:
                    self._answer(None)
                with suppress(ProcessLookupError):
                    process.kill()
                await process.wait()
        except OSError as failure:
            log.warning("reads stay on one core, for want of a second process: %s", failure)
            await asyncio.sleep(_RETRY_SECONDS)

    async def _relay(self, process: Process) -> None:
        """Returns once it has been idle."""
        try:
            async with asyncio.timeout(_IDLE_SECONDS) as self._patience:
                if await _received(process) != __version__:
                    raise ChildProcessError("Mustered was upgraded, and this server has not been restarted")
                self._questions = process.stdin
                log.debug("a second process shares the reads")
                while True:
                    self._answer(await _received(process))
                    self._expect()
        except TimeoutError:
            if self._waiting:
                raise ChildProcessError("it stopped answering") from None
        except asyncio.IncompleteReadError:
            raise ChildProcessError(f"it ended with status {await process.wait()}") from None

    def _expect(self) -> None:
        if not self._patience.expired():
            seconds = _STALL_SECONDS if self._waiting else _IDLE_SECONDS
            self._patience.reschedule(asyncio.get_running_loop().time() + seconds)

    def _answer(self, answer: Json) -> None:
        if not (waiting := self._waiting.popleft()).cancelled():
            waiting.set_result(answer)


async def _received(process: Process) -> Any:
    assert process.stdout
    length = int.from_bytes(await process.stdout.readexactly(_LENGTH_BYTES))
    return pickle.loads(await process.stdout.readexactly(length))


def _send(value: object) -> None:
    data = pickle.dumps(value)
    sys.stdout.buffer.write(len(data).to_bytes(_LENGTH_BYTES) + data)
    sys.stdout.buffer.flush()


def _attempt(
    name: str, git_dir: str, branch: str, caller: Caller, arguments: Mapping[str, Any], seconds: float
) -> Json:
    with haste.within(seconds):
        try:
            return ACTIONS[name].perform(_workspace(git_dir, branch), caller, arguments)
        except Exception:
            return _TOO_SLOW if haste.is_late() else None


@cache
def _workspace(git_dir: str, branch: str) -> Workspace:
    return Workspace(Path(git_dir), branch)


def _serve() -> None:
    """Ends with the server, however that ends, since its pipes then close."""
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    catalog.everything()
    gc.freeze()
    _send(__version__)
    with pool.keeping(), suppress(EOFError, pickle.UnpicklingError):
        while True:
            _send(_attempt(*pickle.load(sys.stdin.buffer)))


if __name__ == "__main__":
    _serve()
