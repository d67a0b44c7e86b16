"""Carrying out the actions of many requests at once."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from mustered.model.errors import Busy
from mustered.registry.action import Action, Call, Json
from mustered.store import write_groups
from mustered.store.disk import wait_limits
from mustered.store.disk.disk_errors import Unfinished
from mustered.store.session import Caller, Session
from mustered.store.transaction import Transaction
from mustered.store.workspace import Workspace

T = TypeVar("T")
_READ_TURN_SECONDS = 0.1
_CROWDED_SECONDS = 0.5
_LARGEST_GROUP = 16
_GATHERING_SECONDS = 0.01
"""Those who were just answered are back by then, and one group costs less than two."""
_LAST_WRITES_SECONDS = 5
"""A stopping server cuts requests off after 10, and a write may wait 3 for git's locks."""


class Lane:
    """Short jobs end sooner one after the other than in threads that keep taking the interpreter from each other."""

    def __init__(self, turn_seconds: float) -> None:
        self._turn_seconds = turn_seconds
        self._free = asyncio.Lock()

    async def read(self, work: Callable[[], T]) -> T:
        async with self.turn():
            return await asyncio.to_thread(work)

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """A job that turns out to be long goes on beside the next."""

        def give_way() -> None:
            if not timer.cancelled():
                timer.cancel()
                self._free.release()

        await self._free.acquire()
        timer = asyncio.get_running_loop().call_later(self._turn_seconds, give_way)
        try:
            yield
        finally:
            give_way()


@dataclass(eq=False)
class _Write:
    call: Call
    outcome: Json | Unfinished = None
    is_done: bool = False
    clients: tuple[wait_limits.Client, ...] = field(default_factory=wait_limits.clients)


class Performer:
    """Reads take turns. Writes that arrive while another is under way are published together."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.on_write: Callable[[float], None] = lambda _: None
        """Gets the seconds that each committed action took."""
        self.door = Lane(_READ_TURN_SECONDS)
        """For finding out who a request is from."""
        self._reads = Lane(_READ_TURN_SECONDS)
        self._writing = asyncio.Lock()
        self._waiting: list[_Write] = []
        self._crowded_until = 0.0
        self._open_until = math.inf

    def close(self) -> None:
        """A write that could not be answered any more is refused, or it would land after its request had failed."""
        self._open_until = min(self._open_until, time.monotonic() + _LAST_WRITES_SECONDS)

    def _require_open(self) -> None:
        if time.monotonic() >= self._open_until:
            raise Busy("the server is stopping", hint="try again once it is back")

    @property
    def is_crowded(self) -> bool:
        """Whether writes are waiting for each other, or just were."""
        return bool(self._waiting) or time.monotonic() < self._crowded_until

    async def perform(self, action: Action, caller: Caller, arguments: Mapping[str, Any]) -> Json:
        if action.context is Session and action.method == "GET":
            return await self._reads.read(partial(action.perform, self.workspace, caller, arguments))
        started, (call, mode) = time.monotonic(), action.call(self.workspace, caller, arguments)
        if action.context is Transaction and not mode:
            # Cancelled midway, it would leave the rest of its group not knowing that they were committed.
            result = await asyncio.shield(self._write(_Write(call)))
        else:
            result = await asyncio.to_thread(action.perform, self.workspace, caller, arguments)
        if action.context is not Session:
            self.on_write(time.monotonic() - started)
        return result

    async def _write(self, write: _Write) -> Json:
        self._waiting.append(write)
        async with self._writing:
            if write in self._waiting:  # Then it is the first, since the lock is fair.
                if time.monotonic() < self._crowded_until and len(self._waiting) < _LARGEST_GROUP:
                    await asyncio.sleep(_GATHERING_SECONDS)
                group, self._waiting = self._waiting[:_LARGEST_GROUP], self._waiting[_LARGEST_GROUP:]
                if len(group) > 1:
                    await self._write_together(group)
            if not write.is_done:
                self._require_open()
                return await asyncio.to_thread(Transaction.run, self.workspace, write.call.caller, write.call.work)
        if isinstance(write.outcome, Unfinished):
            raise write.outcome
        return write.outcome

    async def _write_together(self, group: list[_Write]) -> None:
        self._require_open()
        jobs = [(write.call.caller, write.call.work) for write in group]
        self._crowded_until = math.inf
        try:
            # If one of them leaves, nothing is committed, and each of the others is run alone.
            with wait_limits.serving(*(client for write in group for client in write.clients)):
                outcomes = await asyncio.to_thread(write_groups.run, self.workspace, jobs)
        finally:
            self._crowded_until = time.monotonic() + _CROWDED_SECONDS
        for position, outcome in outcomes.items():
            group[position].outcome, group[position].is_done = outcome, True
