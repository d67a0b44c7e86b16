"""What a runtime is given for one run, and how it reports. It holds no board state."""

import asyncio
import json
import sqlite3
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from datetime import timedelta
from pathlib import Path
from typing import Any, TypeVar

from mustered.model.connections import Connection, Provider
from mustered.model.errors import Busy
from mustered.model.frozen import frozen
from mustered.model.runs import Failure, Run, RunFailed
from mustered.model.terminal_text import without_escapes
from mustered.model.times import instant, retry_after
from mustered.registry.catalog import Catalog
from mustered.rules.change_descriptions import shorten
from mustered.store.disk.disk_errors import is_the_disks
from mustered.store.session import DAEMON, Session
from mustered.store.state import calls, runs
from mustered.store.state.calls import Entry
from mustered.store.state.runs import Said
from mustered.store.state.secret_mask import Mask
from mustered.store.workspace import Workspace

T = TypeVar("T")
_LONG_CHARS = 4000


class OutOfSteps(Exception):
    pass


class OverBudget(Exception):
    """A daily cap was reached during the run."""


@dataclass
class Unsaved:
    """What a run reported while the state could not be written."""

    values: dict[str, Any] = field(default_factory=dict)
    lost_lines: int = 0


@frozen
class Earlier:
    """A conversation that is cheaper to go on with than to start anew."""

    handle: str
    """What its runtime kept it under."""
    follow_up: str
    """To send in place of the briefing."""


@frozen
class Terms:
    """The part of a job that is the same on any machine."""

    run: Run
    connection: Connection
    provider: Provider | None
    secret: str | None
    """The provider's key, the webhook's signing secret, or the routine's token."""
    briefing: str
    stable_chars: int
    """The briefing's first so many characters are the same for this agent's like runs, so a cache can end there."""
    images: tuple[str, ...]
    """The item's attached images, as data URLs."""
    url: str
    token: str
    dollars_left: float
    earlier: Earlier | None = field(default=None, kw_only=True)


@frozen
class Job(Terms):
    catalog: Catalog
    workspace: Workspace
    db: sqlite3.Connection
    folder: Path
    mask: Mask
    is_renewal: bool = False
    """It only has a CLI renew its login before the run's work, and reports nothing but what that used."""
    unsaved: Unsaved = field(default_factory=Unsaved)

    @property
    def current(self) -> Run:
        return replace(runs.get(self.db, self.run.id) or self.run, **self.unsaved.values)

    def record(self, kind: Said, text: str) -> str:
        """Returns the text with its secrets masked."""
        text = str(self.cleaned(text))
        if text.strip() and not self.is_renewal:
            self._keep(Entry(kind, text))
        return text

    def record_call(self, call_id: str, tool: str, arguments: Any) -> None:
        """Masking comes first, since JSON hides the escapes that may split a secret."""
        written = json.dumps(self.cleaned(arguments), ensure_ascii=False)
        self.enter(Entry(Said.TOOL_CALL, f"{tool} {written}", call_id))

    def enter(self, entry: Entry) -> None:
        """For a line that is more than its text, such as a call's result."""
        if not self.is_renewal:
            edits = tuple(replace(e, path=self.cleaned(e.path), patch=self.cleaned(e.patch)) for e in entry.edits)
            self._keep(replace(entry, text=self.cleaned(entry.text), edits=edits))

    def cleaned(self, value: Any) -> Any:
        """Without secrets and terminal escapes. A value's long texts go last, where a cut costs none of the others."""
        if isinstance(value, dict):
            ordered = sorted(value.items(), key=lambda pair: isinstance(pair[1], str) and len(pair[1]) > _LONG_CHARS)
            return {key: self.cleaned(each) for key, each in ordered}
        if isinstance(value, list):
            return [self.cleaned(each) for each in value]
        return runs.well_formed(without_escapes(self.mask(value), self.mask)) if isinstance(value, str) else value

    def report(self, **values: Any) -> None:
        """Set fields of the run, such as its steps, tokens, cost or reply."""
        if not self.is_renewal:
            self._update(self.mask.within(values))

    def count(self, tokens: int, cost: float | None, cached: int | None = None) -> None:
        """The run's totals so far. `tokens` includes those that were `cached`: read from the provider's cache."""
        self._update({"tokens": tokens, "cost": cost, "cached_tokens": cached})

    def afresh(self, why: str) -> "Job":
        """For when the earlier conversation cannot be resumed after all."""
        self.record(Said.NOTE, f"It starts a new conversation after all, since {why}.")
        self.record(Said.BRIEFING, self.briefing)
        return replace(self, earlier=None)

    def failure(self, kind: Failure, said: str, wait_seconds: float | None = None) -> RunFailed:
        """For an error that quotes a program or a service."""
        return RunFailed(kind, runs.well_formed(shorten(self.mask(said), 400)), wait_seconds)

    def hand_over(self, link: str | None = None) -> None:
        """The work goes on elsewhere, and the run stays open until it reports back."""
        self.report(handed_over=instant(self.workspace.clock()), link=link)

    async def ask(self, request: Callable[..., Awaitable[T]], *arguments: Any) -> T:
        """One of `requests`. This, `_keep` and `_update` are all that a worker does differently."""
        return await request(self, *arguments)

    async def in_session(self, work: Callable[[Session], T]) -> T:
        """For a request, which is answered on the server."""
        return await asyncio.to_thread(Session.run, self.workspace, DAEMON, work)

    def _keep(self, entry: Entry) -> None:
        if not self.saves(lambda: calls.keep(self.db, self.run.id, instant(self.workspace.clock()), entry)):
            self.unsaved.lost_lines += 1

    def _update(self, values: dict[str, Any]) -> None:
        values = self.unsaved.values | values
        self.unsaved.values = {} if self.saves(lambda: runs.update(self.db, self.run.id, **values)) else values

    def saves(self, write: Callable[[], None]) -> bool:
        """A run that was stopped for want of room for its records would do its work twice."""
        try:
            write()
        except Busy:
            return False
        except sqlite3.Error as error:
            if is_the_disks(error) or getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_BUSY:
                return False
            raise
        return True

    async def sleep(self, seconds: float) -> None:
        """By the workspace's clock."""
        until = self.workspace.clock() + timedelta(seconds=seconds)
        while self.workspace.clock() < until:
            await asyncio.sleep(0.1)

    def retry_after(self, header: str | None) -> float | None:
        return retry_after(header, self.workspace.clock())
