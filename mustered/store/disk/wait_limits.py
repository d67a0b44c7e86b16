"""How long a wait for a lock or a remote may last: not past its limit, its client's leaving, or the server's stop."""

import math
import time
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from mustered.model.errors import Busy

T = TypeVar("T")
_STOPPING_SECONDS = 3.0
_stopping_since = math.inf


class Client:
    """Whoever waits for the answer to one request."""

    has_left = False


class _Service:
    def __init__(self, clients: tuple[Client, ...]) -> None:
        self.clients = clients
        self.has_landed = False


_service: ContextVar[_Service | None] = ContextVar("service", default=None)
_deadline = ContextVar("patience", default=math.inf)


class Wait:
    """One wait, which starts now."""

    def __init__(self, seconds: float) -> None:
        self._limit = seconds
        self._started = time.monotonic()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def is_over(self) -> bool:
        """Raises where the client has left."""
        require_client()
        deadline = _deadline.get()
        if deadline == math.inf:
            deadline = max(_stopping_since, self._started) + _STOPPING_SECONDS
        return time.monotonic() >= min(self._started + self._limit, deadline)


@contextmanager
def within(seconds: float) -> Iterator[None]:
    """All waits in the block end by then, whether or not the server is stopping."""
    token = _deadline.set(min(time.monotonic() + seconds, _deadline.get()))
    try:
        yield
    finally:
        _deadline.reset(token)


def run_out() -> None:
    """The process is stopping, so each of its waits gets only a few seconds more."""
    global _stopping_since
    _stopping_since = min(_stopping_since, time.monotonic())


@contextmanager
def serving(*clients: Client) -> Iterator[None]:
    """The work in the block, and in the threads and tasks that it starts, is given up once any of them leaves."""
    token = _service.set(_Service(clients))
    try:
        yield
    finally:
        _service.reset(token)


async def unless_cancelled(write: Awaitable[T], *, outwait: bool = False) -> T:
    """A thread cannot be cancelled. It is told that its client has left, and gives up where it still can.

    With `outwait`, the cancellation is passed on only once the work has ended, one way or the other."""
    import asyncio

    client = Client()
    with serving(client):
        work = asyncio.ensure_future(write)
    try:
        return await asyncio.shield(work)
    except asyncio.CancelledError:
        client.has_left = True
        work.add_done_callback(lambda done: done.cancelled() or done.exception())  # There is nobody to tell.
        if outwait:
            await asyncio.wait([work])
        raise


def clients() -> tuple[Client, ...]:
    return service.clients if (service := _service.get()) else ()


def require_client() -> None:
    service = _service.get()
    if service and not service.has_landed and any(client.has_left for client in service.clients):
        raise Busy("the request was given up, so nothing was changed", hint="try again")


def land() -> None:
    """Call it before a step that cannot be taken back. From then on the work is finished, whoever leaves."""
    require_client()
    if service := _service.get():
        service.has_landed = True
