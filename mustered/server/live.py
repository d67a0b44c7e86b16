"""Waiting for the board to change, without holding a thread."""

import asyncio
import logging
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any

from mustered import features
from mustered.daemon import logs
from mustered.daemon.dispatcher import Dispatcher
from mustered.daemon.syncer import Syncer
from mustered.daemon.watcher import Watcher, happens
from mustered.model.errors import MusteredError
from mustered.registry.action import Action, Json
from mustered.runs.pulled_runs import LONGEST_WAIT_SECONDS, WAIT_SECONDS
from mustered.runs.start import Addresses
from mustered.runs.tools.toolbox import Toolbox
from mustered.server.action_threads import Performer
from mustered.server.waiting_agents import WaitingAgents
from mustered.store.disk import connection_pool, moved_workspace, wait_limits
from mustered.store.disk.disk_errors import explained
from mustered.store.session import Caller
from mustered.store.state import state
from mustered.store.workspace import Workspace
from mustered.tracker.sync import sync

log = logging.getLogger("mustered")

_STEP_SECONDS = 15
"""For each step of stopping."""
_LAST_SYNC_SECONDS = 5
_RECHECK_SECONDS = 1.0
"""A quiet period ends without any change to signal it."""
_BETWEEN_PAGES_SECONDS = 0.1


class Live:
    """Runs the daemon beside an event loop. Use it with `async with`."""

    def __init__(self, workspace: Workspace, addresses: Addresses | None = None, only_run: str | None = None) -> None:
        """Runs are started only where there are `addresses` for them to report back to."""
        self.workspace = workspace
        working = features.FEATURES if addresses and not only_run else ()
        self.watcher = Watcher(workspace, [chore for f in working for chore in (*f.chores(), *f.server_chores())])
        self.watcher.listeners.append(self._signal_from_thread)
        self.performer = Performer(workspace)
        self.watcher.is_crowded = lambda: self.performer.is_crowded
        self._syncer = Syncer(workspace)
        self._dispatcher = Dispatcher(self.watcher, features.catalog(), addresses, only_run) if addresses else None
        self.pool = self._dispatcher.pool if self._dispatcher else None
        self.changed = asyncio.Event()
        """Set once, at the next change. Take it before you look, so that a change meanwhile is not missed."""
        self.closing = False
        self._waiting_agents = WaitingAgents(workspace)
        self._refreshing = asyncio.Lock()
        self._held = ExitStack()

    async def __aenter__(self) -> "Live":
        self._loop = asyncio.get_running_loop()
        self._held.enter_context(connection_pool.keeping())
        self._looking = asyncio.create_task(self._keep_looking())
        if self.workspace.is_read_only:  # `mustered mcp` can still read.
            return self
        self._held.enter_context(moved_workspace.watching(self.workspace.git_dir, self.workspace.private))
        await asyncio.to_thread(self.watcher.catch_up)
        self._state_inode = connection_pool.inode_of(state.file(self.workspace))
        self.watcher.start()
        self._syncer.start()
        if self._dispatcher:
            self._dispatcher.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
        self._looking.cancel()
        if not self.workspace.is_read_only:
            await _in_time("the daemon's last pass", self.watcher.stop)
            await _in_time("the last sync", self._push_the_rest)
        self._held.close()

    async def close(self) -> None:
        """Queue the runs again and end every wait. Do it while the port is open, or runs would fail for want of it."""
        if self._dispatcher and not self.closing:
            await _in_time("stopping the runs", self._dispatcher.stop)
        self.closing = True
        self.performer.close()
        self._waiting_agents.wake_all()
        self._signal()

    def dead_parts(self) -> list[str]:
        """Those that have ended while they should be at work."""
        is_dispatching = not self._dispatcher or self._dispatcher.is_alive()
        lives = {"daemon": self.watcher.is_alive(), "sync": self._syncer.is_alive(), "dispatcher": is_dispatching}
        return [name for name, is_alive in lives.items() if not is_alive]

    def has_lost_its_state(self) -> bool:
        """The daemon and the dispatcher keep the file that they opened at the start."""
        return connection_pool.inode_of(state.file(self.workspace)) != self._state_inode

    def toolbox(self, caller: Caller, *, wants_text: bool = False) -> Toolbox:
        return Toolbox(features.catalog(), self.perform, self.workspace, caller, WAIT_SECONDS, wants_text)

    async def perform(self, action: Action, caller: Caller, arguments: Mapping[str, Any]) -> Json:
        if not action.waits:
            with logs.about(run=caller.run_id):
                work = self.performer.perform(action, caller, arguments)
                # A repeat with the same idempotency key must not start beside a first try that may still land.
                return await (work if action.method == "GET" else wait_limits.unless_cancelled(work, outwait=True))

        def attempt() -> Json:
            self.watcher.catch_up()
            return action.perform(self.workspace, caller, arguments)

        deadline = self._loop.time() + min(arguments.get("timeout", WAIT_SECONDS), LONGEST_WAIT_SECONDS)
        with self._waiting_agents.watching_for(caller) as worth_asking:
            while True:
                worth_asking.clear()
                result = await asyncio.to_thread(attempt)
                left = deadline - self._loop.time()
                if result["run"] or left <= 0 or self.closing:
                    return result
                await happens(worth_asking, left)

    async def turn_to_refresh(self) -> None:
        """While writes queue up, open pages are told one at a time: rendering them all would starve the writes."""
        async with self._refreshing:
            if self.performer.is_crowded and not self.closing:
                await asyncio.sleep(_BETWEEN_PAGES_SECONDS)

    async def _keep_looking(self) -> None:
        while True:
            changed = self.changed
            await self._waiting_agents.look()
            await happens(changed, _RECHECK_SECONDS)

    def _push_the_rest(self) -> None:
        self._syncer.stop()
        try:
            with explained(self.workspace.git_dir), wait_limits.within(_LAST_SYNC_SECONDS):
                if sync.is_enabled(self.workspace) and sync.has_unsent(self.workspace):
                    sync.run(self.workspace)
        except MusteredError as error:
            log.warning("some commits stay unpushed: %s", error.message)

    def _signal_from_thread(self) -> None:
        self._loop.call_soon_threadsafe(self._signal)

    def _signal(self) -> None:
        past, self.changed = self.changed, asyncio.Event()
        past.set()


async def _in_time(name: str, step: Callable[[], None]) -> None:
    """A step that hangs must not cost the later ones."""
    thread = logs.thread(name, step)
    thread.start()
    await asyncio.to_thread(thread.join, _STEP_SECONDS)
    if thread.is_alive():
        log.warning("%s took more than %d seconds, and was not waited for", name, _STEP_SECONDS)
