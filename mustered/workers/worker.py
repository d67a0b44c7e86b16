"""`mustered worker`: it takes runs' ids from the broker, asks its server for each, and hosts those that it gets."""

import asyncio
import hashlib
import json
import logging
import signal
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import field
from pathlib import Path
from typing import Any

from platformdirs import user_state_path
from websockets.asyncio.client import connect
from websockets.exceptions import InvalidStatus, WebSocketException

from mustered import __version__
from mustered.machines import machine
from mustered.machines.browser import chromium
from mustered.machines.machine import Here, Operations, Rules, WorkerLost
from mustered.machines.sandbox import command_line, engines
from mustered.machines.sandbox.engines import Engine
from mustered.model.errors import Busy, MusteredError, Refused
from mustered.model.frozen import frozen
from mustered.registry.action import Json, to_json
from mustered.store.disk.locks import locked
from mustered.store.json_rows import typed
from mustered.store.state import state
from mustered.store.workspace import Workspace
from mustered.tracker import inputs
from mustered.workers import broker, jobs, worker_socket
from mustered.workers.hosted_runs import Posting
from mustered.workers.worker_socket import Hello, Line

log = logging.getLogger("mustered")

_RETRY_SECONDS = 1
_LEAVING_SECONDS = 30
_THREADS_A_SLOT = 16
_WHICH_URL = "give the server's own URL, or …/o/NAME for another organization. A proxy must pass WebSockets"


@frozen
class Key:
    secret: str = field(repr=False)
    file: Path | None


def home(url: str) -> Workspace:
    """Where a worker of that server keeps its state. There is no repository there."""
    folder = user_state_path("mustered") / "workers" / hashlib.sha256(url.encode()).hexdigest()[:12]
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return Workspace(folder, "")


def work(
    url: str, key: Key, broker_url: str, slots: int, operations: Operations, on_ready: Callable[[str], None]
) -> None:
    """Runs until it is interrupted, or refused. `on_ready` gets its name."""
    with locked(home(url).private / "worker.lock", wait=False) as is_alone, Here.open(home(url)) as here:
        if not is_alone:
            raise Refused("this user has a worker for that server already", hint="give that one more --concurrency")
        jobs.clear_leftovers(here)
        asyncio.run(_Worker(here, url, key, broker_url, slots, operations).live(on_ready))


class _Worker:
    def __init__(self, here: Here, url: str, key: Key, broker_url: str, slots: int, operations: Operations) -> None:
        self._here, self._url, self._key, self._broker_url, self._slots = here, url, key, broker_url, slots
        self._operations = operations
        self._name = state.installation(here.state)
        self._line: Line | None = None
        self._is_connected, self._leaving = asyncio.Event(), asyncio.Event()
        self._hosted: dict[str, asyncio.Task[None]] = {}
        self._claims: set[asyncio.Task[Json]] = set()
        self._queue: str | None = None
        self._has_consumer_died = False

    async def live(self, on_ready: Callable[[str], None]) -> None:
        self._loop = asyncio.get_running_loop()
        self._loop.set_default_executor(ThreadPoolExecutor(_THREADS_A_SLOT * self._slots))
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) is not signal.SIG_IGN:
                self._loop.add_signal_handler(number, self._leaving.set)
        connecting = asyncio.create_task(self._stay_connected(on_ready))
        await asyncio.wait([connecting, asyncio.create_task(self._leaving.wait())], return_when=asyncio.FIRST_COMPLETED)
        self._is_connected.clear()
        await self._stop(*self._hosted)
        if self._claims:  # The server still fetches their last commits.
            await asyncio.wait(self._claims, timeout=_LEAVING_SECONDS)
        connecting.cancel()
        with suppress(asyncio.CancelledError):
            await connecting
        if self._has_consumer_died:
            raise MusteredError("the worker can no longer read from the broker", hint="its log says why")

    async def _stay_connected(self, on_ready: Callable[[str], None]) -> None:
        said = None
        while True:
            try:
                await self._connect(on_ready)
                trouble, said = "the connection has ended", None
            except (OSError, WebSocketException) as error:
                if isinstance(error, InvalidStatus) and error.response.status_code < 500 and self._queue is None:
                    raise Refused(f"nothing at {self._url} takes workers: {error}", _WHICH_URL) from None
                trouble = str(error) or type(error).__name__
            except MusteredError as error:
                if error.code != Busy.code:
                    raise
                trouble = error.message
            if trouble != said:
                log.warning("%s cannot be reached (%s); trying again", self._url, said := trouble)
            await asyncio.sleep(_RETRY_SECONDS)

    async def _connect(self, on_ready: Callable[[str], None]) -> None:
        address = "ws" + self._url.removeprefix("http") + worker_socket.PATH
        headers = {"Authorization": f"Bearer {self._key.secret}"}
        options: dict[str, Any] = {"max_size": None, "ping_interval": None, "compression": None, "close_timeout": 1}
        if inputs.is_loopback(self._url):  # The environment's proxy would get it all in the clear.
            options["proxy"] = None
        async with connect(address, additional_headers=headers, **options) as socket:

            async def hear() -> Json:
                said = json.loads(await asyncio.wait_for(socket.recv(), worker_socket.LEASE_SECONDS))
                if "error" in said:
                    raise worker_socket.error_in(said["error"])
                return said

            welcome = await hear()
            await socket.send(json.dumps(to_json(self._hello(typed(Rules, welcome["rules"])))))
            await hear()  # Its first heartbeat, or a refusal.
            if self._queue is None:
                self._queue = welcome["queue"]
                threading.Thread(target=self._consume, name="broker", daemon=True).start()
                on_ready(self._name)
            elif self._queue != welcome["queue"]:
                raise Refused("another installation answers at that address now", hint="start the worker again")
            log.info("connected to %s", self._url)
            self._line = Line("the server was lost", self._answer, self._loop, worker_socket.MOST_BYTES)
            self._is_connected.set()
            try:
                await self._line.keep(socket.recv, socket.send)
            finally:
                self._is_connected.clear()
                await self._stop(*self._hosted)

    def _hello(self, rules: Rules) -> Hello:
        rules.adopt(db := self._here.state)
        sandbox = engines.find(db)
        if not sandbox and rules.sandbox.engine is not Engine.OFF:
            hint = "install bubblewrap, Podman or Docker here; or an operator runs: mustered sandbox set --engine off"
            raise Refused(f"this machine has no sandbox: {engines.why_none(db)}", hint=hint)
        if sandbox and self._key.file and command_line.shows(self._here.workspace, db, self._key.file):
            raise Refused(f"agents' commands could read the key in {self._key.file}", "move it to the home folder")
        engine = sandbox.engine if sandbox else None
        return Hello(self._name, __version__, self._url, self._slots, engine, bool(chromium.find()))

    def _consume(self) -> None:
        def take(run_id: object) -> None:
            with suppress(MusteredError, CancelledError, RuntimeError):  # The server offers it again.
                asyncio.run_coroutine_threadsafe(self._claim(str(run_id)[:64]), self._loop).result()

        try:
            app = broker.application(self._broker_url, self._queue or "")
            app.task(name=broker.TASK)(take)
            quiet = {"without_gossip": True, "without_mingle": True, "without_heartbeat": True}
            celery: Any = app.WorkController(hostname=self._name, pool="threads", concurrency=self._slots, **quiet)
            # Otherwise anything in the queue that is no message of Celery's would stop the worker, and its runs.
            celery.consumer.connection_errors += (ValueError, TypeError, LookupError, AttributeError)
            celery.start()
        finally:
            self._has_consumer_died = True
            with suppress(RuntimeError):
                self._loop.call_soon_threadsafe(self._leaving.set)

    async def _claim(self, run_id: str) -> None:
        """It holds its slot until the run is over, and also while the server is away, so that no more is taken."""
        await self._is_connected.wait()
        assert self._line
        self._claims.add(claim := asyncio.create_task(self._line.request("claim", run=run_id)))
        claim.add_done_callback(self._claims.discard)
        await claim

    async def _answer(self, what: str, arguments: dict[str, Any]) -> Json:
        if what == "operate":
            return await asyncio.to_thread(machine.operate, self._operations, self._here.workspace, **arguments)
        if what == "stop":
            return await self._stop(arguments["run"])
        return await self._host(typed(Posting, arguments["posting"]))

    async def _host(self, posting: Posting) -> None:
        run, stopped = posting.run, WorkerLost(f"the worker {self._name} was shut down")
        if not (self._line and self._is_connected.is_set()):
            raise stopped
        log.info("%s starts on %s (run %s)", run.agent, run.subject, run.id)
        self._hosted[run.id] = task = asyncio.create_task(jobs.host(self._here, self._line, posting))
        try:
            await task
        except asyncio.CancelledError:
            raise stopped from None
        finally:
            del self._hosted[run.id]
            log.info("the run %s is over", run.id)

    async def _stop(self, *run_ids: str) -> None:
        tasks = [self._hosted[run_id] for run_id in run_ids if run_id in self._hosted]
        for task in (task for task in tasks if not task.cancelling()):
            task.cancel()
        if tasks:
            await asyncio.wait(tasks)
