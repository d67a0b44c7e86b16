"""A second process for quick reads, while there are so many that one core is not enough.

It only reads in haste, and holds nothing. Whatever it leaves unanswered, for any reason, the server does itself.
"""

import asyncio
import gc
import logging
import pickle
import signal
import sys
import time
from asyncio.subprocess import PIPE, Process
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from contextvars import copy_context
from pathlib import Path
from typing import Any

from mustered import __version__
from mustered.actions import catalog
from mustered.actions.registry import Action, Json
from mustered.store import haste, pool
from mustered.store.session import Caller
from mustered.store.workspace import Workspace

log = logging.getLogger("mustered")

_CROWD = 200
"""Reads within a second."""
_IDLE_SECONDS = 60
_RETRY_SECONDS = 60
_LENGTH_BYTES = 4


class Reader:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._context = copy_context()  # Or its log would name whichever request started it.
        self._asked: deque[float] = deque(maxlen=_CROWD)
        self._task: asyncio.Task[None] | None = None
        self._questions: asyncio.StreamWriter | None = None
        self._waiting: deque[asyncio.Future[Json]] = deque()

    async def read(self, action: Action, caller: Caller, arguments: Mapping[str, Any]) -> Json | None:
        if self._questions is None:
            self._start_for_a_crowd()
            return None
        self._waiting.append(answer := asyncio.get_running_loop().create_future())
        self._questions.write(pickle.dumps((action.name, caller, arguments)))
        return await answer

    async def stop(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    def _start_for_a_crowd(self) -> None:
        self._asked.append(now := time.monotonic())
        if len(self._asked) == _CROWD and now - self._asked[0] < 1 and (self._task is None or self._task.done()):
            self._task = asyncio.create_task(self._run(), context=self._context)

    async def _run(self) -> None:
        # Without -P it would import from the current folder, where a commit can write. Ctrl-C is for the server alone.
        command = sys.executable, "-P", "-m", __name__, self._workspace.git_dir, self._workspace.branch
        try:
            process = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, start_new_session=True)
            try:
                await self._relay(process)
            finally:
                self._questions = None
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
            if await _received(process) != __version__:
                raise ChildProcessError("Mustered was upgraded, and this server has not been restarted")
            self._questions = process.stdin
            log.debug("a second process shares the reads")
            while True:
                self._answer(await _received(process))
        except TimeoutError:
            return
        except asyncio.IncompleteReadError:
            raise ChildProcessError(f"it ended with status {await process.wait()}") from None

    def _answer(self, answer: Json) -> None:
        if not (waiting := self._waiting.popleft()).cancelled():
            waiting.set_result(answer)


async def _received(process: Process) -> Any:
    assert process.stdout
    async with asyncio.timeout(_IDLE_SECONDS):
        length = int.from_bytes(await process.stdout.readexactly(_LENGTH_BYTES))
        return pickle.loads(await process.stdout.readexactly(length))


def _send(value: object) -> None:
    data = pickle.dumps(value)
    sys.stdout.buffer.write(len(data).to_bytes(_LENGTH_BYTES) + data)
    sys.stdout.buffer.flush()


def _serve(workspace: Workspace) -> None:
    """Ends with the server, however that ends, since its pipes then close."""
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    actions = {action.name: action for action in catalog.everything()}
    gc.freeze()
    with pool.keeping(), suppress(EOFError, pickle.UnpicklingError):
        _send(__version__)
        while True:
            (name, caller, arguments), answer = pickle.load(sys.stdin.buffer), None
            with suppress(Exception), haste.within(haste.SECONDS):
                answer = actions[name].perform(workspace, caller, arguments)
            _send(answer)


if __name__ == "__main__":
    _serve(Workspace(Path(sys.argv[1]), sys.argv[2]))
