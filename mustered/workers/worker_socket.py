"""The WebSocket between a worker and its server. Either end asks and the other answers, in JSON.

It is also the lease: an end that hears nothing for a while hangs up, and the worker's runs are over."""

import asyncio
import json
import logging
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from itertools import count
from typing import Any

from mustered.machines.machine import WorkerLost
from mustered.model.errors import Invalid, MusteredError
from mustered.model.frozen import frozen
from mustered.model.input_limits import in_words
from mustered.model.runs import Failure, RunFailed
from mustered.registry.action import Json
from mustered.runs.job import OutOfSteps, OverBudget

log = logging.getLogger("mustered")

PATH = "/worker"
LEASE_SECONDS = 10.0
_BEAT, _BEAT_SECONDS = "{}", 1.0
MOST_BYTES = 15 * 1024 * 1024
"""Of a worker's message. The server hangs up on one of 16 MiB, which would end the worker's other runs too."""
_KINDS: dict[str, type[Exception]] = {"OutOfSteps": OutOfSteps, "OverBudget": OverBudget, WorkerLost.code: WorkerLost}

Answerer = Callable[[str, dict[str, Any]], Coroutine[Any, Any, Json]]


@frozen
class Hello:
    """A worker's first message."""

    name: str
    version: str
    url: str
    """Where it reaches the server."""
    slots: int
    sandbox: str | None
    browser: bool


class Line:
    """Made on the socket's event loop, and used from any thread. What it is asked is begun in order, on `home`."""

    def __init__(self, lost: str, answer: Answerer, home: asyncio.AbstractEventLoop, most: int | None = None) -> None:
        self._lost, self._answer, self._home, self._most = lost, answer, home, most
        self._loop = asyncio.get_running_loop()
        self._outbox: asyncio.Queue[str] = asyncio.Queue()
        self._outbox.put_nowait(_BEAT)
        self._asked: dict[int, Future[Json]] = {}
        self._answering: set[asyncio.Task[None]] = set()
        self._numbers = count(1)
        self._lock = threading.Lock()
        self._hung_up = asyncio.Event()
        self.is_open = True

    def tell(self, what: str, /, **arguments: Json) -> None:
        self._send(self._text({"what": what, "arguments": arguments}))

    def ask(self, what: str, /, **arguments: Json) -> Future[Json]:
        answer: Future[Json] = Future()
        answer.set_running_or_notify_cancel()
        text = self._text({"what": what, "arguments": arguments, "number": (number := next(self._numbers))})
        with self._lock:
            if not self.is_open:
                raise WorkerLost(self._lost)
            self._asked[number] = answer
        self._send(text)
        return answer

    async def request(self, what: str, /, **arguments: Json) -> Json:
        return await asyncio.wrap_future(self.ask(what, **arguments))

    def hang_up(self) -> None:
        self._loop.call_soon_threadsafe(self._hung_up.set)

    async def keep(self, receive: Callable[[], Awaitable[str | bytes]], send: Callable[[str], Awaitable[None]]) -> None:
        """Until either end hangs up, or the other falls silent."""

        async def listen() -> None:
            while True:
                self._take(json.loads(await asyncio.wait_for(receive(), LEASE_SECONDS)))

        async def speak() -> None:
            while True:
                await send(await self._outbox.get())

        async def beat() -> None:
            while True:
                await asyncio.sleep(_BEAT_SECONDS)
                self._outbox.put_nowait(_BEAT)

        tasks = [asyncio.create_task(work) for work in (listen(), speak(), beat(), self._hung_up.wait())]
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            with self._lock:
                self.is_open = False
            for task in tasks:
                task.cancel()
            while self._asked:
                self._asked.popitem()[1].set_exception(WorkerLost(self._lost))
            await asyncio.gather(*tasks, return_exceptions=True)

    def _text(self, message: Json) -> str:
        text = json.dumps(message)
        if self._most and len(text) > self._most:
            raise Invalid(f"that is past the limit of {in_words(self._most)} for what a worker sends at once")
        return text

    def _send(self, text: str) -> None:
        if self.is_open:
            self._loop.call_soon_threadsafe(self._outbox.put_nowait, text)

    def _take(self, message: Json) -> None:
        if "what" in message:
            self._home.call_soon_threadsafe(self._begin, message)
        elif "error" in message:
            error = error_in(message["error"])
            self._asked.pop(message["answers"]).set_exception(error)
        elif message:
            self._asked.pop(message["answers"]).set_result(message.get("result"))

    def _begin(self, message: Json) -> None:
        self._answering.add(task := asyncio.create_task(self._reply(message)))
        task.add_done_callback(self._answering.discard)

    async def _reply(self, message: Json) -> None:
        about = {"answers": message.get("number")}
        try:
            reply = self._text(about | {"result": await self._answer(message["what"], message["arguments"])})
        except asyncio.CancelledError:
            reply = json.dumps(about | {"error": _described(MusteredError("the run has ended"))})
        except Exception as error:  # noqa: BLE001 (the other end raises it)
            reply = json.dumps(about | {"error": _described(error)})
        if "number" in message:
            self._send(reply)


def _described(error: Exception) -> Json:
    if isinstance(error, RunFailed):
        return {"code": "run_failed", "message": str(error), "failure": error.failure, "wait": error.wait_seconds}
    if isinstance(error, OutOfSteps | OverBudget):
        return {"code": type(error).__name__, "message": str(error)}
    if not isinstance(error, MusteredError):
        log.error("a request between a worker and its server broke", exc_info=error)
        error = MusteredError(f"Mustered failed: {error!r}")
    return error.to_json()["error"]


def error_in(sent: Json) -> Exception:
    code, message = sent["code"], str(sent["message"])
    if code == "run_failed":
        return RunFailed(Failure(sent["failure"]), message, sent["wait"] and float(sent["wait"]))
    if code in _KINDS:
        return _KINDS[code](message)
    error = MusteredError(message, sent["hint"])
    error.code = code
    return error
