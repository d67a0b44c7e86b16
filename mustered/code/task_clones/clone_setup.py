"""Running the board's set-up in a task's clone, when the clone is new or its dependencies may have changed."""

import threading
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from weakref import WeakValueDictionary

from mustered.code.task_clones import clones, dependency_files, setup_leftovers
from mustered.code.task_clones.clones import Clone
from mustered.machines import command_series, package_caches, run_folders
from mustered.machines.command_series import Cache, Plan
from mustered.machines.machine import Machine, WorkerLost, has_sandbox
from mustered.machines.shell_operations import is_under_way
from mustered.model.code import Repository
from mustered.model.errors import Busy, MusteredError, Refused
from mustered.model.runs import Run
from mustered.model.times import instant
from mustered.runs import limits
from mustered.store.session import Session
from mustered.store.state import runs
from mustered.store.state.runs import Said

PATIENCE_SECONDS = 25.0
"""MCP clients give up after a minute, and some after half of one."""
_DONE_FOR = "mustered.setup"
_NO_SANDBOX = "there is no sandbox, and no operator has agreed to run it without one"
_PASSED = "The board's set-up has prepared your clone. Run it again if you change or merge dependencies: {setup}"
_IGNORED = "Git ignores what it made: {paths}. To commit a file there, use `git add --force`."
_FAILED = "The board's set-up failed in your clone, so dependencies may be missing. Its command: {setup}\n\n{log}"


@dataclass
class _Awaited:
    news: str = ""
    over: threading.Event = field(default_factory=threading.Event)


_turns = WeakValueDictionary[Path, threading.Lock]()
"""A run that was stopped may still be ending its set-up when the item's next run starts."""
_awaited: dict[tuple[Path, str], _Awaited] = {}
_lock = threading.Lock()


def run(session: Session, run: Run) -> str:
    """After the clone is prepared. Returns what to tell the agent. A failure does not stop the run."""
    folder, repository = run_folders.of_run(session, run), run_folders.repository_of(session, run)
    if not (
        repository and run_folders.has_clone(session, run) and (kept := clones.KEPT.get(session.state, folder.name))
    ):
        return ""
    with _lock:
        turn = _turns.setdefault(folder, threading.Lock())
    clone = Clone(session, folder, kept, Machine.of(session, run))
    try:
        with turn:
            clone.machine.do(setup_leftovers.put_aside, clone.spot)
            return session.mask(_if_needed(clone, repository, run)) if repository.setup else ""
    except WorkerLost:
        raise
    except (MusteredError, OSError) as error:
        _record(session, run, text := f"The board's set-up could not be run: {error}.")
        return session.mask(text)


def _if_needed(clone: Clone, repository: Repository, run: Run) -> str:
    session, machine, setup = clone.session, clone.machine, repository.setup
    inputs = dependency_files.digest(setup, clone.run("ls-tree", "-r", "-z", "HEAD"))
    inputs += machine.do(package_caches.generation_for_tasks, repository.id)
    if clone.attempt("config", _DONE_FOR)[1] == inputs:
        return _PASSED.format(setup=setup)
    if not (repository.unsandboxed or machine.do(has_sandbox)):
        raise Refused(_NO_SANDBOX)
    _record(session, run, f"The set-up runs in the clone: {setup}")
    # It counts towards the run's time, of which the agent keeps at least half.
    minutes = min(repository.check_minutes, limits.limits(session).run_minutes / 2)
    plan = Plan(
        clone.spot.folder, repository.id, (setup,), minutes * 60, Cache.TASKS, repository.unsandboxed, is_set_up=True
    )
    clone.run("config", _DONE_FOR, "")
    machine.do(setup_leftovers.note_before, clone.spot)
    try:
        [ended], _ = command_series.run(machine, plan, lambda: is_under_way(session.state, run.id))
    finally:
        ignored = machine.do(setup_leftovers.put_aside, clone.spot)
    if ended.result.is_pass:
        clone.run("config", _DONE_FOR, inputs)
        _record(session, run, f"The set-up passed in {ended.seconds:.1f} s.")
    else:
        _record(session, run, f"The set-up failed, and the run goes on without it.\n\n{ended.log}")
    log = "\n".join(f"    {line}" for line in ended.log.split("\n"))
    told = (_PASSED if ended.result.is_pass else _FAILED).format(setup=setup, log=log)
    return f"{told}\n\n{_IGNORED.format(paths=', '.join(ignored))}" if ignored else told


def _record(session: Session, run: Run, text: str) -> None:
    runs.record(session.state, run.id, instant(session.workspace.clock()), Said.NOTE, session.mask(text))


def await_it(session: Session, late: Run) -> None:
    """Before each tool of a run that began without its clone. The first starts the set-up.

    All have to wait, or a file that the agent wrote meanwhile would be taken for the set-up's."""
    workspace, new = session.workspace, _Awaited()

    def work() -> None:
        try:
            new.news = Session.run(workspace, session.caller, partial(run, run=late))
        finally:
            new.over.set()

    with _lock:
        if (awaited := _awaited.setdefault((workspace.git_dir, late.id), new)) is new:
            threading.Thread(target=work, name="set-up", daemon=True).start()
            for git_dir, run_id in list(_awaited):
                if git_dir == workspace.git_dir and not is_under_way(session.state, run_id):
                    del _awaited[git_dir, run_id]
    if not awaited.over.wait(None if late.abilities.calls_tools_directly else PATIENCE_SECONDS):
        raise Busy("the board's set-up is still running in your clone", hint="call again to keep waiting")


def news(session: Session, late: Run) -> str:
    """What to tell its agent, once."""
    awaited = _awaited.get((session.workspace.git_dir, late.id), _Awaited())
    told, awaited.news = awaited.news, ""
    return told
