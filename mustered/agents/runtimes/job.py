"""What a runtime is given for one run, and how it reports. It holds no board state."""

import asyncio
import sqlite3
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Any, TypeVar

from mustered.actions.registry import Action, Json
from mustered.agents import brakes
from mustered.model.connections import Connection, Provider
from mustered.model.runs import Failure, Run, RunFailed
from mustered.model.times import instant
from mustered.rules.describe import shorten
from mustered.store import runs
from mustered.store.masking import Mask
from mustered.store.runs import Said
from mustered.store.session import DAEMON, Caller, Session
from mustered.store.workspace import Workspace

T = TypeVar("T")


class OutOfSteps(Exception):
    pass


class OverBudget(Exception):
    """A daily cap was reached during the run."""


@dataclass(frozen=True)
class Job:
    workspace: Workspace
    db: sqlite3.Connection
    run: Run
    connection: Connection
    provider: Provider | None
    secret: str | None
    """The provider's key, the webhook's signing secret, or the routine's token."""
    briefing: str
    images: tuple[str, ...]
    """The item's attached images, as data URLs."""
    url: str
    token: str
    folder: Path
    dollars_left: float
    mask: Mask
    is_renewal: bool = False
    """It only has a CLI renew its login before the run's work, and reports nothing."""

    @property
    def caller(self) -> Caller:
        return Caller(self.run.agent, self.run.agent_id, run_id=self.run.id)

    @property
    def current(self) -> Run:
        return runs.get(self.db, self.run.id) or self.run

    def record(self, kind: Said, text: str) -> None:
        if text.strip() and not self.is_renewal:
            runs.record(self.db, self.run.id, instant(self.workspace.clock()), kind, self.mask(text))

    def report(self, **values: Any) -> None:
        """Set fields of the run, such as its steps, tokens, cost or reply."""
        if not self.is_renewal:
            runs.update(self.db, self.run.id, **self.mask.within(values))

    def failure(self, kind: Failure, said: str, wait_seconds: float | None = None) -> RunFailed:
        """For an error that quotes a program or a service."""
        return RunFailed(kind, runs.well_formed(shorten(self.mask(said), 400)), wait_seconds)

    def hand_over(self, link: str | None = None) -> None:
        """The work goes on elsewhere, and the run stays open until it reports back."""
        self.report(handed_over=instant(self.workspace.clock()), link=link)

    async def perform(self, action: Action, arguments: Mapping[str, Any]) -> Json:
        return await asyncio.to_thread(action.perform, self.workspace, self.caller, arguments)

    async def read(self, work: Callable[[Session], T]) -> T:
        return await asyncio.to_thread(Session.run, self.workspace, DAEMON, work)

    async def check_budget(self) -> None:
        if hold := await self.read(lambda session: brakes.spent(session, self.run, starting=False)):
            raise OverBudget(hold.text)

    async def sleep(self, seconds: float) -> None:
        """By the workspace's clock."""
        until = self.workspace.clock() + timedelta(seconds=seconds)
        while self.workspace.clock() < until:
            await asyncio.sleep(0.1)

    def retry_after(self, header: str | None) -> float | None:
        """The header is seconds, or a date."""
        try:
            if header and header.strip().replace(".", "", 1).isdigit():
                return float(header)
            return (parsedate_to_datetime(header or "") - self.workspace.clock()).total_seconds()
        except (ValueError, TypeError):
            return None
