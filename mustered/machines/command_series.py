"""A board's commands, run one after another in one folder until one fails: its set-up, and its checks or its app.

The machine runs them in a thread of its own, for as long as the server keeps asking how far they are."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path

from mustered.machines import log_excerpts, package_caches, run_cleanup
from mustered.machines.machine import Here, Machine, WorkerLost, operation
from mustered.machines.network.inbound_traffic import Inlet
from mustered.machines.sandbox import engines
from mustered.machines.sandbox.command_line import Cell
from mustered.machines.sandbox.engines import Sandbox
from mustered.machines.shell_operations import Execution
from mustered.model.checks import CommandResult, Result
from mustered.model.errors import MusteredError
from mustered.model.frozen import frozen
from mustered.model.names import new_id
from mustered.store.disk import temporary_folders
from mustered.store.workspace import Workspace

log = logging.getLogger("mustered")

LEASE_SECONDS = 15.0
"""A worker stops a series that its server has not asked about for this long."""
_LOOK_SECONDS = 0.25
_OFFLINE = "The sandbox has no network. If this needs one, an operator runs: mustered sandbox set --network"
_PAST_THE_PROXY = "A program that ignores HTTPS_PROXY reaches nothing outside the sandbox."
_NOT_FOUND = 127
"""The status of a shell that lacks a program."""
_NOT_ON_PATH = (
    "Unless the set-up installs it, a program has to be on the PATH of the server or worker. If it is there, but its "
    "files lie elsewhere, an operator runs: mustered sandbox set --add-folder FOLDER"
)
_NOT_IN_IMAGE = (
    "Unless the set-up installs it, a program has to be in the container's image. An operator names another with: "
    "mustered sandbox set --image IMAGE"
)

_under_way: dict[str, "_Series"] = {}


class CannotRun(MusteredError):
    """The machine failed the commands, or they were no longer wanted."""


class Cache(StrEnum):
    TASKS = "tasks"
    THROWN_AWAY = "thrown away"
    FILLED = "filled"
    """Only for code that has landed."""


@frozen
class Plan:
    folder: str
    """Unless it is a task's clone, it goes if the machine's process or the server dies."""
    repository: str
    commands: tuple[str, ...]
    seconds: float
    """For each."""
    cache: Cache
    may_be_unconfined: bool
    between: str = ""
    """A command of Mustered's own, before each but the first."""
    is_set_up: bool = False
    """Whether the first command is the set-up, which usually downloads."""
    inputs: str = ""
    """Names what the commands read, where they fill the cache."""
    app_variables: dict[str, str] | None = None
    """With these, the last command is an app. It has no time limit, and `served_apps` leads to its ports."""


@frozen
class Step:
    result: Result
    seconds: float
    output: str = ""
    """Of one that failed. It is not yet masked."""
    notes: tuple[str, ...] = ()


@frozen
class Outcome:
    steps: tuple[Step, ...] = ()
    sandboxed: bool = True
    trouble: str | None = None


def run(
    machine: Machine, plan: Plan, is_wanted: Callable[[], bool], series_id: str | None = None
) -> tuple[list[CommandResult], bool]:
    """The results up to the first failure, and whether there was a sandbox."""
    outcome, series_id = None, series_id or new_id(12)
    try:
        machine.do(begin, series_id, plan)
        while not (outcome := machine.do(follow, series_id)):
            if not is_wanted():
                raise CannotRun("it is no longer wanted")
    finally:
        if not outcome:
            with suppress(WorkerLost):
                machine.do(stop, series_id)
    mask = machine.session.mask
    if outcome.trouble:
        raise CannotRun(mask(outcome.trouble), hint="`mustered doctor` tries the sandbox")
    results = []
    for command, step in zip(plan.commands, outcome.steps, strict=False):
        text = "" if step.result.is_pass else log_excerpts.of(step.output, step.notes, mask)
        results.append(CommandResult(command, step.result, step.seconds, text))
    return results, outcome.sandboxed


def _likely_cause(sandbox: Sandbox, status: int | None, output: str, *, is_set_up: bool) -> str | None:
    """Of a failure that the sandbox may have brought about."""
    if status == _NOT_FOUND:
        return _NOT_IN_IMAGE if sandbox.is_container else _NOT_ON_PATH
    if log_excerpts.wants_network(output):
        return _PAST_THE_PROXY if sandbox.choices.network else _OFFLINE
    return _OFFLINE if is_set_up and not sandbox.choices.network else None


@dataclass
class _Series:
    workspace: Workspace
    id: str
    plan: Plan
    asked: float = field(default_factory=time.monotonic)
    is_stopped: bool = False
    execution: Execution | None = None
    outcome: Outcome = field(default_factory=Outcome)
    over: threading.Event = field(default_factory=threading.Event)

    def is_wanted(self) -> bool:
        if time.monotonic() > self.asked + LEASE_SECONDS:
            self.is_stopped = True
        return not self.is_stopped

    def work(self) -> None:
        try:
            with Here.open(self.workspace) as here:
                self.outcome = self._carry_out(here)
        except (OSError, MusteredError) as error:
            self.outcome = Outcome(trouble=str(error))
        except Exception:
            log.exception("a series of commands broke")
            self.outcome = Outcome(trouble="Mustered failed, and its log says why")
        finally:
            self.over.set()

    def _carry_out(self, here: Here) -> Outcome:
        plan, sandbox, steps = self.plan, engines.find(here.state), list[Step]()
        if not (sandbox or plan.may_be_unconfined):
            raise CannotRun(f"there is no sandbox: {engines.why_none(here.state)}")
        here.path("caches").mkdir(parents=True, exist_ok=True)
        with ExitStack() as held:
            scratch = held.enter_context(temporary_folders.folder(here.path("caches")))
            held.enter_context(self._guarded(here, scratch))
            cell = held.enter_context(self._with_cache(here, sandbox, scratch))
            for command in plan.commands:
                damage = self._damage(here, sandbox, cell) if steps and plan.between else None
                is_set_up = plan.is_set_up and not steps
                is_app = plan.app_variables is not None and len(steps) == len(plan.commands) - 1
                steps.append(damage or self._step(here, sandbox, cell, command, is_set_up=is_set_up, is_app=is_app))
                if not steps[-1].result.is_pass:
                    break
            if plan.cache is Cache.FILLED:
                package_caches.publish(here, plan.repository, scratch, plan.inputs, is_whole=steps[-1].result.is_pass)
        return Outcome(tuple(steps), bool(sandbox))

    @contextmanager
    def _guarded(self, here: Here, scratch: Path) -> Iterator[None]:
        checkouts = [] if self.plan.cache is Cache.TASKS else [here.path(self.plan.folder)]
        with run_cleanup.if_host_dies(self.workspace, self.id, scratch.parent, *checkouts):
            try:
                yield
            finally:
                for folder in checkouts if self.is_stopped else ():
                    temporary_folders.remove(folder)

    def _with_cache(self, here: Here, sandbox: Sandbox | None, scratch: Path) -> AbstractContextManager[Cell]:
        cell = Cell(here.path(self.plan.folder))
        if self.plan.cache is Cache.TASKS:
            return package_caches.in_a_run(here, cell)
        way = package_caches.to_fill if self.plan.cache is Cache.FILLED else package_caches.thrown_away
        return way(here, sandbox, cell, self.plan.repository, scratch)

    def _damage(self, here: Here, sandbox: Sandbox | None, cell: Cell) -> Step | None:
        step = self._step(here, sandbox, cell, self.plan.between)
        note = "It did not start, since the command before it damaged the checkout."
        return None if step.result.is_pass else Step(step.result, 0, step.output, (note,))

    def _step(
        self,
        here: Here,
        sandbox: Sandbox | None,
        cell: Cell,
        command: str,
        *,
        is_set_up: bool = False,
        is_app: bool = False,
    ) -> Step:
        execution, started = Execution(self.workspace, self.id, command, self.plan.seconds), time.monotonic()
        if is_app:
            execution.seconds, execution.inlet = math.inf, Inlet()
            cell = replace(cell, variables={**cell.variables, **(self.plan.app_variables or {})})
        self.execution = execution
        execution.run(here.state, sandbox, cell, self.is_wanted)
        seconds, status, output = round(time.monotonic() - started, 2), execution.status, execution.whole_lines()
        # A log reaches the board, and its reader has another folder.
        output = output.replace(f"{cell.folder.resolve()}/", "")
        if self.is_stopped:
            raise CannotRun("the server stopped asking for it")
        if not execution.has_begun:
            raise CannotRun(f"the command could not be started: {' '.join((output, *execution.notes)).strip()[-500:]}")
        if status == 0:
            return Step(Result.PASSED, seconds)
        cause = _likely_cause(sandbox, status, output, is_set_up=is_set_up) if sandbox else None
        notes = (*execution.notes, *[f"It ended with status {status}."] * (status is not None), *filter(None, [cause]))
        return Step(Result.STOPPED if execution.is_overdue else Result.FAILED, seconds, output, notes)


def present_command(series_id: str) -> Execution | None:
    return series.execution if (series := _under_way.get(series_id)) else None


@operation
def begin(here: Here, series_id: str, plan: Plan) -> None:
    for other in list(_under_way.values()):
        if other.over.is_set() and not other.is_wanted():
            _under_way.pop(other.id, None)
    _under_way[series_id] = series = _Series(here.workspace, series_id, plan)
    threading.Thread(target=series.work, name="commands", daemon=True).start()


@operation
def follow(here: Here, series_id: str) -> Outcome | None:
    """Waits a moment. None while it goes on."""
    if not (series := _under_way.get(series_id)):
        return Outcome(trouble="the server stopped asking for it")
    series.asked = time.monotonic()
    if not series.over.wait(_LOOK_SECONDS):
        return None
    _under_way.pop(series_id, None)
    return series.outcome


@operation
def stop(here: Here, series_id: str) -> None:
    if series := _under_way.pop(series_id, None):
        series.is_stopped = True
        series.over.wait()
