"""One look at each change on behalf of all waiting agents, so that hundreds of them cost no more than one."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager

from mustered.runs.pulled_runs import Prospects, prospects
from mustered.store.session import DAEMON, Caller, Session
from mustered.store.workspace import Workspace

log = logging.getLogger("mustered")


class WaitingAgents:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._waiting: dict[asyncio.Event, str | None] = {}
        self._last: Prospects | None = None

    @contextmanager
    def watching_for(self, caller: Caller) -> Iterator[asyncio.Event]:
        """The event is set whenever asking for work again could give another answer."""
        worth_asking = asyncio.Event()
        self._waiting[worth_asking] = caller.member_id
        try:
            yield worth_asking
        finally:
            del self._waiting[worth_asking]

    async def look(self) -> None:
        last, self._last = self._last, None
        if self._waiting:
            try:
                self._last = await asyncio.to_thread(Session.run, self.workspace, DAEMON, prospects)
            except Exception as error:  # All are woken then, and each gets the error as its answer.
                log.debug("no look at waiting agents' work: %s", error, exc_info=True)
        if not (last and self._last and last.terms == self._last.terms):
            self.wake_all()
            return
        for worth_asking, agent_id in self._waiting.items():
            if agent_id is None or agent_id in self._last.with_runs:
                worth_asking.set()

    def wake_all(self) -> None:
        for worth_asking in self._waiting:
            worth_asking.set()
