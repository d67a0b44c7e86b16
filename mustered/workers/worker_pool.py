"""The server's side of its workers. A run stays in the queue until one of them asks for it, so the broker can lose,
repeat or invent a message without harm."""

import asyncio
import logging
import math
import sqlite3
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING, Any

from propcache.api import cached_property

from mustered import __version__
from mustered.machines import machine, worker_roster
from mustered.machines.worker_roster import BROKER, WORKERS, Broker, Worker
from mustered.model.errors import Busy, MusteredError, NotFound, Refused
from mustered.model.frozen import frozen
from mustered.model.names import new_id
from mustered.model.runs import Run, RunStatus
from mustered.model.times import stamp
from mustered.registry.action import Json, to_json
from mustered.runs.job import Job
from mustered.store.disk.sqlite import atomic
from mustered.store.session import Session
from mustered.store.state import runs, state
from mustered.store.workspace import Workspace
from mustered.tracker.team import alerts
from mustered.workers import broker, worker_keys
from mustered.workers.hosted_runs import Posted
from mustered.workers.worker_socket import Hello, Line

if TYPE_CHECKING:
    from celery import Celery

log = logging.getLogger("mustered")

OFFER_AGAIN_SECONDS = 5.0
_CHECK_SECONDS = 60
_UNHEARD = "no worker with a free slot takes what is offered, so check that the workers use the server's broker"
_PATIENCE = timedelta(minutes=1)


@dataclass
class Hand:
    """A worker, for as long as one connection lasts."""

    hello: Hello
    line: Line = field(init=False)
    posted: dict[str, Posted] = field(default_factory=dict)

    async def host(self, job: Job) -> None:
        self.posted[job.run.id] = posted = Posted(job, self.line)
        try:
            await posted.run()
        finally:
            del self.posted[job.run.id]


@frozen
class _Claim:
    hand: Hand
    hosting: "asyncio.Future[asyncio.Task[None] | None]"


class WorkerPool:
    def __init__(self, workspace: Workspace, broker_url: str) -> None:
        self._workspace = workspace
        self._broker_url = broker_url
        self._home: asyncio.AbstractEventLoop | None = None
        self._hands: dict[str, Hand] = {}
        self.claims: dict[str, _Claim] = {}
        self._heard: dict[str, _Claim] = {}
        self._ready: list[Run] = []
        self._granted: set[str] = set()
        self._offered: dict[str, float] = {}
        self._offering: asyncio.Task[None] | None = None
        self._check_broker_at = 0.0
        self._unheard_since = math.inf
        """When the first offer went out that no worker has answered."""
        self._stuck_since: dict[str, datetime] = {}
        self._outage = new_id()

    @cached_property
    def queue(self) -> str:
        with state.opened(self._workspace) as db:
            return f"mustered.{state.installation(db)}"

    # On the socket's event loop

    def welcome(self, secret: str) -> Json:
        """What a worker needs before it can say what it has."""
        with state.opened(self._workspace) as db:
            worker_keys.authenticate(db, secret)
            return {"queue": self.queue, "rules": to_json(machine.Rules.of(db))}

    @asynccontextmanager
    async def joined(self, secret: str, hello: Hello) -> AsyncIterator[Line]:
        if hello.version != __version__:
            raise Refused(
                f"the server runs Mustered {__version__}, and this worker {hello.version}", "install the same"
            )
        if not self._home:
            raise Busy("this server does not start runs just now")
        if hello.name in self._hands:
            raise Busy(f"a worker named {hello.name} is connected already")
        hand = Hand(hello)
        hand.line = Line(f"the worker {hello.name} was lost", partial(self._answer, hand), self._home)
        self._hands = self._hands | {hello.name: hand}
        try:
            await asyncio.to_thread(self._note_arrival, secret, hello)
            self._workspace.workers[hello.name] = lambda **order: hand.line.ask("operate", **order).result()
            log.info("the worker %s has connected", hello.name)
            self._end_silence()
            yield hand.line
        finally:
            self._workspace.workers.pop(hello.name, None)
            log.info("the worker %s has gone", hello.name)
            self._end_silence()
            try:
                await asyncio.to_thread(self._note_leaving, hello.name)
            finally:
                self._hands = {name: other for name, other in self._hands.items() if other is not hand}

    def _note_arrival(self, secret: str, hello: Hello) -> None:
        with state.opened(self._workspace) as db, atomic(db):
            key, now = worker_keys.authenticate(db, secret), stamp(self._workspace.clock())
            WORKERS.put(
                db, hello.name, Worker(hello.name, key.id, hello.slots, hello.sandbox, hello.browser, True, now)
            )

    def _note_leaving(self, name: str) -> None:
        with state.opened(self._workspace) as db:
            if worker := WORKERS.get(db, name):
                WORKERS.update(db, name, replace(worker, connected=False, since=stamp(self._workspace.clock())))

    # On the dispatcher's

    @contextmanager
    def on_duty(self, db: sqlite3.Connection) -> Iterator[None]:
        BROKER.put(db, "", Broker(broker.address(self._broker_url)))
        self._home = asyncio.get_running_loop()
        try:
            yield
        finally:
            self._home = None
            for hand in self._hands.values():
                hand.line.hang_up()

    async def _answer(self, hand: Hand, what: str, arguments: dict[str, Any]) -> Json:
        run_id = arguments.pop("run")
        if what == "claim":
            return await self._claim(hand, run_id)
        if run_id not in hand.posted:
            raise NotFound("this worker does not host that run")
        return await hand.posted[run_id].answer(what, arguments)

    async def _claim(self, hand: Hand, run_id: str) -> None:
        """Returns when the worker's slot is free again."""
        self._end_silence()
        if run_id not in self.claims:
            self.claims[run_id] = claim = _Claim(hand, asyncio.get_running_loop().create_future())
            if hosting := await claim.hosting:
                await asyncio.wait([hosting])

    def _end_silence(self) -> None:
        if self._is_unheard:
            self._check_broker_at = 0.0
        self._unheard_since = math.inf

    @property
    def _is_unheard(self) -> bool:
        return time.monotonic() - self._unheard_since >= 2 * OFFER_AGAIN_SECONDS

    @contextmanager
    def hearing(self) -> Iterator[None]:
        """Around one look at the queue, which grants or refuses each claim that was made before it."""
        self._heard, self._ready = dict(self.claims), []
        yield
        for run_id, claim in self._heard.items():
            del self.claims[run_id]
            self._offered.pop(run_id, None)
            if not claim.hosting.done():
                claim.hosting.set_result(None)

    def worker_for(self, run: Run) -> str | None:
        """For a run that may start: the worker that has asked for it. Otherwise the run is offered."""
        if (claim := self._heard.get(run.id)) and claim.hand.line.is_open:
            return claim.hand.hello.name
        self._ready.append(run)
        return None

    def grant(self, run: Run, host: Callable[[Hand], asyncio.Task[None]]) -> asyncio.Task[None]:
        claim, self._outage = self._heard[run.id], new_id()
        task = host(claim.hand)
        self._granted.add(run.id)
        task.add_done_callback(lambda _: self._granted.discard(run.id))
        claim.hosting.set_result(task)
        return task

    def warn(self, session: Session) -> None:
        """After a look at the queue. That all workers are busy is no cause."""
        stuck = self._ready if self._free_slots or not self._hands else []
        self._stuck_since = {run.id: self._stuck_since.get(run.id, session.now) for run in stuck}
        if any(session.now - since >= _PATIENCE for since in self._stuck_since.values()):
            cause = worker_roster.obstacle(session) or _UNHEARD
            text, once = f"Runs are waiting: {cause}.", f"workers {self._outage}"
            alerts.alert(session, alerts.operators(session), text, once=once, page="/settings/workers")

    def look_after(self, db: sqlite3.Connection, *, state_changed: bool) -> None:
        """Offers the runs that are ready, as far as there are slots, and cuts off workers whose key is gone."""
        for name, hand in self._hands.items() if state_changed else ():
            if name in self._workspace.workers and not WORKERS.get(db, name):
                hand.line.hang_up()
        if self._offering and not self._offering.done():
            return
        now, wanted = time.monotonic(), [run.id for run in self._ready[: self._free_slots]]
        self._offered = {run_id: at for run_id, at in self._offered.items() if now - at < OFFER_AGAIN_SECONDS}
        fresh, self._ready = [run_id for run_id in wanted if run_id not in self._offered], []
        if fresh or now >= self._check_broker_at:
            self._offered |= dict.fromkeys(fresh, now)
            self._offering = asyncio.create_task(self._offer(db, fresh))

    @property
    def _free_slots(self) -> int:
        return max(sum(hand.hello.slots for hand in self._hands.values()) - len(self._granted), 0)

    @cached_property
    def _celery(self) -> "Celery":
        return broker.application(self._broker_url, self.queue)

    async def _offer(self, db: sqlite3.Connection, run_ids: list[str]) -> None:
        found = Broker(broker.address(self._broker_url))
        if run_ids:
            self._unheard_since = min(self._unheard_since, time.monotonic())
        elif not runs.count(db, RunStatus.QUEUED):
            self._unheard_since = math.inf
        try:
            await asyncio.to_thread(lambda: broker.offer(self._celery, run_ids))
            found = replace(found, trouble=_UNHEARD if self._is_unheard else None)
        except MusteredError as error:
            found, self._unheard_since = replace(found, trouble=error.message), math.inf
        self._check_broker_at = time.monotonic() + (OFFER_AGAIN_SECONDS if found.trouble else _CHECK_SECONDS)
        if found != worker_roster.broker(db):
            log.warning("%s", found.trouble or "the broker works again")
            BROKER.put(db, "", found)


def forget_connections(db: sqlite3.Connection) -> None:
    """What an earlier server noted."""
    BROKER.delete(db, "")
    for worker in WORKERS.all(db).values():
        WORKERS.update(db, worker.name, replace(worker, connected=False))
