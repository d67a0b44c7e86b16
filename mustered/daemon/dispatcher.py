"""Starting the runs that are due, and stopping those that were ended from outside."""

import asyncio
import logging
import sqlite3
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, nullcontext, suppress
from dataclasses import replace
from functools import partial

from mustered.code.task_clones import task_folders
from mustered.daemon import logs
from mustered.daemon.watcher import Watcher, happens
from mustered.machines import run_cleanup
from mustered.machines.machine import WorkerLost
from mustered.model.errors import MusteredError
from mustered.model.hints import without_commands
from mustered.model.runs import Failure, Run, RunFailed, RunStatus
from mustered.registry.catalog import Catalog
from mustered.runs import connection_pauses, ending_files, endings, job_outcomes, limits, provider_waits, queue, start
from mustered.runs.job import OutOfSteps, OverBudget, Unsaved
from mustered.runs.job_outcomes import Ending
from mustered.runs.slots import Slots
from mustered.runs.start import Addresses
from mustered.runtimes import loader
from mustered.store import disk_refusals
from mustered.store.disk import moved_workspace
from mustered.store.disk.disk_errors import DiskFailed, disk_failed, explained, is_the_disks
from mustered.store.disk.locks import locked
from mustered.store.disk.sqlite import atomic, data_version, get_meta
from mustered.store.session import DAEMON, Session
from mustered.store.state import chat_threads, runs, state
from mustered.store.state.records import CONNECTIONS
from mustered.store.state.runs import Said
from mustered.store.state.vault import Undecryptable
from mustered.tracker.sync import leadership
from mustered.workers import broker
from mustered.workers.worker_pool import Hand, WorkerPool, forget_connections

log = logging.getLogger("mustered")

_POLL_SECONDS = 0.1
_IDLE_SECONDS = 1.0
"""A queued run comes due without any change to signal it."""
_AFTER_A_FAULT_SECONDS = 5
_MOST_THREADS = 256
_LAST_WORDS_SECONDS = 2
"""A command that passes a cap with its last report exits by itself, and must not be run again."""


class Dispatcher:
    """One thread with an event loop of its own hosts every run."""

    def __init__(self, watcher: Watcher, catalog: Catalog, addresses: Addresses, only_run: str | None = None) -> None:
        self.workspace = watcher.workspace
        self._watcher = watcher
        self._catalog = catalog
        self._addresses = addresses
        self._only_run = only_run
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._hosted: dict[str, Run] = {}
        """The runs of those tasks. One that has ended keeps its item until its processes and its commits are in."""
        broker_url = None if only_run else broker.configured()
        self.pool = WorkerPool(self.workspace, broker_url) if broker_url else None
        """With a broker, workers host the runs in place of the server."""
        self._stopping = threading.Event()
        self._news = asyncio.Event()
        self._own_loop: asyncio.AbstractEventLoop | None = None
        self._unrecorded: list[Ending] = []
        """Of runs that ended while the state could not be written."""
        self._overdue: set[str] = set()
        """They are stopped even where a full disk keeps that from being recorded."""
        self._over_a_cap: dict[str, float] = {}
        """Since when, by run."""
        self._thread = threading.Thread()
        watcher.listeners.append(self._wake)

    def start(self) -> None:
        db = state.connect(self.workspace)
        self._thread = logs.thread("runs", lambda: asyncio.run(self._loop(db)))
        self._thread.start()

    def is_alive(self) -> bool:
        return self._thread.is_alive()

    def stop(self) -> None:
        self._stopping.set()
        self._wake()
        self._thread.join()

    def _wake(self) -> None:
        if self._own_loop:
            with suppress(RuntimeError):  # It has stopped.
                self._own_loop.call_soon_threadsafe(self._news.set)

    async def _loop(self, db: sqlite3.Connection) -> None:
        self._own_loop = asyncio.get_running_loop()
        # A run's command holds a thread for minutes, and the default pool has only a few.
        self._own_loop.set_default_executor(ThreadPoolExecutor(_MOST_THREADS))
        with ExitStack() as held, closing(db):
            # A second server on this clone stands by until the first has gone.
            while not self._stopping.is_set():
                try:
                    with explained(self.workspace.git_dir):
                        moved_workspace.refuse(self.workspace.git_dir)
                        if held.enter_context(locked(leadership.dispatch_lock(self.workspace), wait=False)):
                            await self._take_duty(db)
                except Exception as error:  # noqa: BLE001 (it is logged there)
                    await self._sit_out(error)
                held.close()
                await asyncio.to_thread(self._stopping.wait, 1)

    async def _take_duty(self, db: sqlite3.Connection) -> None:
        with ExitStack() as held:
            if not self._only_run:
                held.enter_context(locked(leadership.serving_lock(self.workspace)))
                forget_connections(db)
            with self.pool.on_duty(db) if self.pool else nullcontext():
                await self._dispatch(db)

    async def _dispatch(self, db: sqlite3.Connection) -> None:
        left = ending_files.run_ids(self.workspace)
        saved = filter(None, (ending_files.read(self.workspace, run_id) for run_id in left))
        known = {ending.run_id: ending for ending in (*map(Ending.from_json, saved), *self._unrecorded)}
        self._unrecorded = list(known.values())
        await asyncio.to_thread(self._transact, lambda session: _take_back(session, "The server was restarted."))
        for run_id in left:
            ending_files.remove(self.workspace, run_id)
        seen, next_look = None, 0.0
        while not self._stopping.is_set():
            now, unended = (data_version(db), db.total_changes), 0
            # What this connection writes is transcripts and counts, and those can wait for the next look.
            seen, has_changed, is_news = now, now != seen, not seen or now[0] != seen[0]
            if is_news or (has_changed and self.pool) or time.monotonic() >= next_look:
                unended = runs.count(db, RunStatus.QUEUED, RunStatus.RUNNING)
                next_look = time.monotonic() + _IDLE_SECONDS - _POLL_SECONDS
            has_duties = unended and (self._tasks or self._unrecorded or _has_pushed_agents(db))
            if has_duties or (self.pool and self.pool.claims):
                with self.pool.hearing() if self.pool else nullcontext():
                    for run in await self._step(self._start_due):
                        with logs.about(run=run.id, agent=run.agent):
                            self._tasks[run.id], self._hosted[run.id] = self._begin(db, run), run
            if self.pool:
                self.pool.look_after(db, state_changed=has_changed)
            for run_id, task in list(self._tasks.items()):
                if task.done():
                    del self._tasks[run_id], self._hosted[run_id]
                    next_look = 0.0
                    if task.cancelled() and runs.has_ended(db, run_id):
                        ending_files.remove(self.workspace, run_id)
                elif not task.cancelling() and (run_id in self._overdue or runs.has_ended(db, run_id)):
                    task.cancel()
            if not next_look:
                continue  # A slot is free.
            if self._tasks:
                await asyncio.wait(self._tasks.values(), timeout=_POLL_SECONDS, return_when=asyncio.FIRST_COMPLETED)
            elif self.pool:
                await asyncio.sleep(_POLL_SECONDS)
            else:
                await happens(self._news, _IDLE_SECONDS)
                self._news.clear()
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)
        await self._step(lambda session: _take_back(session, "The server was stopped."))

    async def _step(self, work: Callable[[Session], list[Run]]) -> list[Run]:
        try:
            return await asyncio.to_thread(self._transact, work)
        except Exception as error:  # noqa: BLE001 (it is logged there)
            await self._sit_out(error)
            return []

    def _transact(self, work: Callable[[Session], list[Run]]) -> list[Run]:
        self._watcher.catch_up()
        late = list(self._unrecorded)
        with explained(self.workspace.git_dir), Session.open(self.workspace, DAEMON) as session, atomic(session.state):
            for ending in late:  # Before their runs are taken for cut off, or for overdue.
                job_outcomes.record(session, ending)
            found = work(session)
        del self._unrecorded[: len(late)]
        for ending in late:
            ending_files.remove(self.workspace, ending.run_id)
        return found

    async def _sit_out(self, fault: Exception) -> None:
        log.warning("runs cannot be started: %s", fault, exc_info=not isinstance(fault, MusteredError))
        await asyncio.to_thread(self._stopping.wait, _AFTER_A_FAULT_SECONDS)

    def _start_due(self, session: Session) -> list[Run]:
        db = session.state
        if leader := leadership.other_leader(session):
            return _take_back(session, f"The lead moved to {leader}.") if self._tasks else []
        endings.expire(session, as_host=True)
        self._stop_overspending(session)
        provider_waits.note_silent_clis(session)
        self._overdue = {run_id for run_id in self._tasks if runs.has_ended(db, run_id)}
        if get_meta(db, leadership.CURSOR) != session.view.head:
            return []
        pushed = {agent for agent, connection in CONNECTIONS.all(db).items() if not connection.abilities.pulls_work}
        slots = Slots(session, leaving=self._hosted.values())
        started = []
        for run in self._only_due(session, slots) if self._only_run else queue.due(session, pushed, slots):
            if not (run.agent_id in pushed and (connection := connection_pauses.serving(session, run))):
                continue
            if not (self.pool and connection.abilities.is_hosted):
                started.append(start.begin(session, run, connection.runtime))
            elif worker := self.pool.worker_for(run):
                started.append(start.begin(session, run, connection.runtime, worker))
        if self.pool:
            self.pool.warn(session)
        return started

    def _only_due(self, session: Session, slots: Slots) -> list[Run]:
        found = runs.find(session.state, RunStatus.QUEUED, id=self._only_run or "")
        with_room = (run for run in found if not (slots.lacks_room(run.agent_id) or slots.on_same_work(run)))
        return [run for run in with_room if run.is_test or not limits.holding(session, run)]

    def _stop_overspending(self, session: Session) -> None:
        since, self._over_a_cap = self._over_a_cap, {}
        for run in runs.find(session.state, RunStatus.RUNNING):
            is_spending = (run.tokens or run.cost) and not (run.finished or run.is_test)
            if is_spending and run.abilities.spends_unchecked and (hold := limits.spent(session, run, starting=False)):
                self._over_a_cap[run.id] = since.get(run.id, time.monotonic())
                if time.monotonic() >= self._over_a_cap[run.id] + _LAST_WORDS_SECONDS:
                    endings.halt(session, run, f"It was stopped: {hold.text}.")

    def _begin(self, db: sqlite3.Connection, run: Run) -> asyncio.Task[None]:
        if self.pool and run.worker:
            return self.pool.grant(run, lambda hand: asyncio.create_task(self._host(db, run, hand)))
        return asyncio.create_task(self._host(db, run))

    async def _host(self, db: sqlite3.Connection, run: Run, hand: Hand | None = None) -> None:
        outcome: Exception | None = None
        unsaved = Unsaved()
        log.info("%s starts on %s", run.agent, run.subject)
        try:
            if not run.is_test:  # That one may start on a full disk.
                ending_files.reserve(self.workspace, run.id)
            addresses = replace(self._addresses, local=hand.hello.url) if hand else self._addresses
            stale, set_up = None, ""
            if run.abilities.is_hosted:
                prepare = partial(task_folders.before_start, run=run)
                stale, set_up = await asyncio.to_thread(Session.run, self.workspace, DAEMON, prepare)
            make = await asyncio.to_thread(
                Session.run, self.workspace, DAEMON, lambda s: start.prepare(s, run, addresses, self._catalog, set_up)
            )
            job = replace(make(db), unsaved=unsaved)
            job.record(Said.BRIEFING, job.earlier.follow_up if job.earlier else job.briefing)
            job.record(Said.NOTE, "It goes on with the conversation of its last run here." if job.earlier else "")
            job.record(Said.NOTE, stale or "")
            await (hand.host(job) if hand else loader.run(job))
        except (RunFailed, OutOfSteps, OverBudget, WorkerLost) as ending:
            outcome = ending
        except Undecryptable as error:
            outcome = RunFailed(Failure.AUTHENTICATION, f"{error.message} ({error.hint})")
        except MusteredError as error:
            hint = without_commands(error.hint)
            outcome = RunFailed(Failure.ERROR, error.message + (f" ({hint})" if hint else ""))
        except Exception as error:
            if is_the_disks(error):
                outcome = RunFailed(Failure.ERROR, disk_failed(self.workspace.git_dir, error).message)
            else:
                log.exception("the run %s broke", run.id)
                outcome = RunFailed(Failure.ERROR, f"Mustered failed: {error!r}")
        if isinstance(outcome, RunFailed):
            log.warning("%s failed on %s: %s", run.agent, run.subject, chat_threads.public_cause(run, outcome))
        await asyncio.shield(asyncio.to_thread(self._conclude, run, outcome, unsaved))

    def _conclude(self, run: Run, outcome: Exception | None, unsaved: Unsaved) -> None:
        is_full, is_thwarted = limits.is_disk_full(self.workspace), disk_refusals.includes(self.workspace, run)
        ending = Ending(run.id, outcome, unsaved, is_full, is_thwarted)
        ending_files.write(self.workspace, run.id, ending.to_json())
        # The run's last commits are read first, so that what they wake knows which run they came from.
        self._watcher.catch_up()
        try:
            job_outcomes.conclude(self.workspace, ending)
        except (MusteredError, sqlite3.OperationalError) as error:
            log.warning("after the run %s: %s", run.id, error)
            self._unrecorded.append(replace(ending, on_bad_disk=ending.on_bad_disk or isinstance(error, DiskFailed)))
        else:
            ending_files.remove(self.workspace, run.id)


def _has_pushed_agents(db: sqlite3.Connection) -> bool:
    return any(not connection.abilities.pulls_work for connection in CONNECTIONS.all(db).values())


def _take_back(session: Session, note: str) -> list[Run]:
    """Queue again each run that lived in a server's process. One that was handed over goes on elsewhere."""
    for run in runs.find(session.state, RunStatus.RUNNING):
        if not run.abilities.pulls_work and not run.handed_over:
            endings.halt(session, run, note)
    run_cleanup.clear(session.workspace, partial(runs.has_ended, session.state))
    return []
