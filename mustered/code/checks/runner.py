"""Putting a commit through its board's set-up and checks."""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from mustered.code.checks import check_machines, passes, slots
from mustered.code.checks.check_machines import CannotCheck as CannotCheck
from mustered.code.mirrors.mirror import Mirror
from mustered.code.task_clones import clean_checkouts, dependency_files
from mustered.machines import command_series, package_caches
from mustered.machines.command_series import Cache, CannotRun, Plan
from mustered.machines.machine import Machine, WorkerLost
from mustered.model.checks import CheckReport, CommandResult, Result
from mustered.model.errors import MusteredError, Refused, Unreachable
from mustered.model.times import stamp
from mustered.store.disk.locks import locked

_LOOK_SECONDS = 0.1
_PUT_BACK = "git --git-dir=.git -c core.hooksPath=/dev/null reset --quiet --hard --recurse-submodules {commit}"


@dataclass
class _Shared:
    """One caller does the work, and goes on for as long as another waits for it."""

    waiting: int = 0
    report: CheckReport | None = None
    over: threading.Event = field(default_factory=threading.Event)


_under_way: dict[tuple[Path, str], _Shared] = {}
_lock = threading.Lock()


def obstacle(mirror: Mirror) -> CannotCheck | None:
    try:
        if mirror.repository.checks:
            check_machines.able(mirror)
    except CannotCheck as error:
        return error
    return None


def remembered(mirror: Mirror, tree: str) -> CheckReport | None:
    return passes.get(mirror.session.state, mirror.repository, tree)


def run(
    mirror: Mirror, commit: str, *, afresh: bool = False, is_wanted: Callable[[], bool] = lambda: True
) -> CheckReport:
    """Blocks until they are over. `is_wanted` is asked several times a second, in the caller's thread."""
    session, tree = mirror.session, str(mirror.objects.commit(commit).tree_id)
    if not mirror.repository.checks:
        return CheckReport(tree, stamp(session.workspace.clock()))
    key = (session.workspace.git_dir, passes.key(mirror.repository, tree))
    while True:
        with _lock:
            if not afresh and (report := remembered(mirror, tree)):
                return report
            if not (shared := _under_way.get(key)):
                _under_way[key] = own = _Shared()
                break
            shared.waiting += 1
        if report := _awaited(shared, is_wanted):
            return report
    try:
        own.report = _check(mirror, commit, tree, lambda: bool(own.waiting) or is_wanted())
        passes.note(session.state, mirror.repository, own.report)
        return own.report
    finally:
        with _lock:
            del _under_way[key]
        own.over.set()


def _awaited(shared: _Shared, is_wanted: Callable[[], bool]) -> CheckReport | None:
    try:
        while not shared.over.wait(_LOOK_SECONDS):
            if not is_wanted():
                raise CannotCheck("the checks did not run to their end: it is no longer wanted")
        return shared.report
    finally:
        with _lock:
            shared.waiting -= 1


def _check(mirror: Mirror, commit: str, tree: str, is_wanted: Callable[[], bool]) -> CheckReport:
    check_machines.able(mirror)
    try:
        with slots.taken(mirror.session, is_wanted):
            with suppress(WorkerLost), check_machines.least_busy(mirror) as machine:
                return _check_on(machine, mirror, commit, tree, is_wanted)
            with check_machines.least_busy(mirror, lost=machine.name) as machine:
                return _check_on(machine, mirror, commit, tree, is_wanted)
    except CannotCheck:
        raise
    except MusteredError as error:
        raise CannotCheck(f"the checks did not run to their end: {error.message}", error.hint) from error


def _check_on(machine: Machine, mirror: Mirror, commit: str, tree: str, is_wanted: Callable[[], bool]) -> CheckReport:
    """After a command's first failure, all of them start again in a new checkout, with a new view of the cache."""
    repository, failed_once = mirror.repository, dict[int, CommandResult]()
    _fill_cache(machine, mirror, is_wanted)
    commands = (*filter(None, [repository.setup]), *repository.checks)
    while True:
        try:
            results, sandboxed = _try(machine, mirror, commit, commands, is_wanted)
        except clean_checkouts.MissingSubmodules as error:  # The commit is at fault, and must not hold up the others.
            failure = CommandResult("git submodule update --init --recursive", Result.FAILED, 0, error.message)
            return CheckReport(tree, stamp(mirror.session.workspace.clock()), failure)
        if results[last := len(results) - 1].result is not Result.FAILED or last in failed_once:
            break
        failed_once[last] = results[last]
    for number, result in enumerate(results):
        if number in failed_once and result.result.is_pass:
            results[number] = replace(result, result=Result.FLAKY, log=failed_once[number].log)
    setup = results.pop(0) if repository.setup else None
    return CheckReport(tree, stamp(mirror.session.workspace.clock()), setup, tuple(results), sandboxed)


def _fill_cache(machine: Machine, mirror: Mirror, is_wanted: Callable[[], bool]) -> None:
    """With the set-up of the development branch, when its dependencies are new. Meanwhile others use the old cache."""
    repository = mirror.repository
    if not (repository.setup and (landed := mirror.tip(repository.development))):
        return
    inputs = dependency_files.digest(repository.setup, mirror.run("ls-tree", "-r", "-z", landed))
    lock = mirror.session.workspace.private / "checks" / f"cache-{repository.id}-{machine.name}.lock"
    # A tip that cannot be checked out must not hold up the change that mends it.
    with locked(lock, wait=False) as is_alone, suppress(Refused, Unreachable):
        if is_alone and not machine.do(package_caches.is_filled, repository.id, inputs):
            with suppress(clean_checkouts.MissingSubmodules):  # The commit to check may be the one that mends it.
                _try(machine, mirror, landed, (repository.setup,), is_wanted, fills=inputs)


def _try(
    machine: Machine,
    mirror: Mirror,
    commit: str,
    commands: tuple[str, ...],
    is_wanted: Callable[[], bool],
    fills: str = "",
) -> tuple[list[CommandResult], bool]:
    repository, cache = mirror.repository, Cache.FILLED if fills else Cache.THROWN_AWAY
    if not is_wanted():
        raise CannotRun("it is no longer wanted")
    with clean_checkouts.of_commit(mirror, machine, commit) as folder:
        plan = Plan(folder, repository.id, commands, repository.check_minutes * 60, cache, repository.unsandboxed)
        plan = replace(plan, between=_PUT_BACK.format(commit=commit), is_set_up=bool(repository.setup), inputs=fills)
        return command_series.run(machine, plan, is_wanted)
