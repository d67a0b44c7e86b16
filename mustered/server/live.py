"""Waiting for the board to change, without holding a thread."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from mustered.actions.registry import Action, Json
from mustered.agents.work import LONGEST_WAIT_SECONDS, WAIT_SECONDS
from mustered.daemon.syncer import Syncer
from mustered.daemon.watcher import Watcher
from mustered.store.session import Caller
from mustered.store.workspace import Workspace

_RECHECK_SECONDS = 1.0
"""A quiet period ends without any change to signal it."""


class Live:
    """Runs the daemon beside an event loop. Use it with `async with`."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.watcher = Watcher(workspace, self._signal_from_thread)
        self.syncer = Syncer(workspace)
        self.changed = asyncio.Event()
        """Set once, at the next change. Take it before you look, so that a change meanwhile is not missed."""
        self.closing = False

    async def __aenter__(self) -> "Live":
        self._loop = asyncio.get_running_loop()
        await asyncio.to_thread(self.watcher.catch_up)
        self.watcher.start()
        self.syncer.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.to_thread(self.syncer.stop)
        await asyncio.to_thread(self.watcher.stop)

    def close(self) -> None:
        """End every wait, so that the server can stop."""
        self.closing = True
        self._signal()

    async def perform(self, action: Action, caller: Caller, arguments: Mapping[str, Any]) -> Json:
        if not action.waits:
            return await asyncio.to_thread(action.perform, self.workspace, caller, arguments)

        def attempt() -> Json:
            self.watcher.catch_up()
            return action.perform(self.workspace, caller, arguments)

        deadline = self._loop.time() + min(arguments.get("timeout", WAIT_SECONDS), LONGEST_WAIT_SECONDS)
        while True:
            changed = self.changed
            result = await asyncio.to_thread(attempt)
            left = deadline - self._loop.time()
            if result["run"] or left <= 0 or self.closing:
                return result
            await happens(changed, min(left, _RECHECK_SECONDS))

    def _signal_from_thread(self) -> None:
        self._loop.call_soon_threadsafe(self._signal)

    def _signal(self) -> None:
        past, self.changed = self.changed, asyncio.Event()
        past.set()


async def happens(event: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), seconds)
    return event.is_set()
