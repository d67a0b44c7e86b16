"""Waiting for the board to change, without holding a thread."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from mustered.actions.registry import Action, Json
from mustered.agents.launching import Addresses
from mustered.agents.tools import Toolbox
from mustered.agents.work import LONGEST_WAIT_SECONDS, WAIT_SECONDS
from mustered.daemon.chores import CHORES, SERVER_CHORES
from mustered.daemon.dispatcher import Dispatcher
from mustered.daemon.syncer import Syncer
from mustered.daemon.watcher import Watcher
from mustered.store.session import Caller
from mustered.store.workspace import Workspace

_RECHECK_SECONDS = 1.0
"""A quiet period ends without any change to signal it."""


class Live:
    """Runs the daemon beside an event loop. Use it with `async with`."""

    def __init__(self, workspace: Workspace, addresses: Addresses | None = None, only_run: str | None = None) -> None:
        """Runs are started only where there are `addresses` for them to report back to."""
        self.workspace = workspace
        chores = (*CHORES, *SERVER_CHORES) if addresses and not only_run else ()
        self.watcher = Watcher(workspace, self._signal_from_thread, chores)
        self._threads: list[Watcher | Syncer | Dispatcher] = [self.watcher, Syncer(workspace)]
        self._threads += [Dispatcher(self.watcher, addresses, only_run)] if addresses else []
        self.changed = asyncio.Event()
        """Set once, at the next change. Take it before you look, so that a change meanwhile is not missed."""
        self.closing = False

    async def __aenter__(self) -> "Live":
        self._loop = asyncio.get_running_loop()
        await asyncio.to_thread(self.watcher.catch_up)
        for thread in self._threads:
            thread.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        for thread in reversed(self._threads):
            await asyncio.to_thread(thread.stop)

    def close(self) -> None:
        """End every wait, so that the server can stop."""
        self.closing = True
        self._signal()

    def toolbox(self, caller: Caller) -> Toolbox:
        return Toolbox(
            lambda action, arguments: self.perform(action, caller, arguments), self.workspace, caller, WAIT_SECONDS
        )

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
