"""The shell that agents without one of their own get."""

import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from mustered.actions.registry import Doc, action
from mustered.agents import folders, hosting
from mustered.agents.machines import Here, Machine, has_sandbox, operation
from mustered.agents.sandbox import engines
from mustered.agents.sandbox.execution import Execution, Progress
from mustered.model.connections import Runtime
from mustered.model.errors import Invalid
from mustered.model.runs import Run
from mustered.rules.permissions import Permission
from mustered.store.session import Session

PATIENCE_SECONDS = 25.0
"""MCP clients give up after a minute, and some after half of one."""
_LONGEST_SECONDS = 1800

_unread: dict[tuple[Path, str], Execution] = {}
"""Each agent's latest command in each workspace, until its result has been handed over."""
_lock = threading.Lock()


@dataclass(frozen=True)
class Ran:
    status: int | None
    """None while it runs, and when it was stopped."""
    output: str
    note: str | None


def has_shell(session: Session, run: Run) -> bool:
    return (
        run.runtime is not Runtime.COMMAND
        and hosting.is_trusted(session, run)
        and folders.has_files(session, run)
        and Machine.of(session, run).do(has_sandbox)
    )


@action(Permission.AGENT, "POST /work/commands", offered=has_shell)
def run_command(
    session: Session,
    command: str,
    timeout: Annotated[float, Doc(f"Seconds, at most {_LONGEST_SECONDS}.")] = 300,
) -> Ran:
    """Run a shell command in your folder, in a sandbox. Only that folder lasts: background processes, /tmp and ~ end
    with the command."""
    run = hosting.run_with(session, "run_command", has_shell)
    if not command.strip():
        raise Invalid("the command is empty")
    if not 0 < timeout <= _LONGEST_SECONDS:
        raise Invalid(f"a timeout is above 0 and at most {_LONGEST_SECONDS} seconds")
    folder = folders.name_of(session.state, folders.of_run(session, run))
    patience = None if run.runtime is Runtime.BUILTIN else PATIENCE_SECONDS
    ran = Machine.of(session, run).do(_execute, run.id, run.agent_id, folder, command, timeout, patience)
    if not ran.is_over:
        note = "It is still running. Call again with the same command to keep waiting; another command stops it."
        return Ran(None, ran.output(session.mask), note)
    is_offline = ran.status and not engines.choices(session.state).network
    notes = [*ran.notes, *(["The sandbox has no network."] if is_offline else [])]
    return Ran(ran.status, ran.output(session.mask), session.mask(" ".join(notes)) or None)


@operation
def _execute(
    here: Here, run_id: str, agent_id: str, folder: str, command: str, seconds: float, patience: float | None
) -> Progress:
    sandbox, key = engines.find(here.state), (here.workspace.git_dir, agent_id)
    assert sandbox
    here.path(folder).mkdir(parents=True, exist_ok=True)
    with _lock:
        execution = _unread.get(key)
        if not execution or (execution.run_id, execution.command) != (run_id, command):
            if execution:
                execution.stop()
            execution = _unread[key] = Execution(here.workspace, run_id, command, seconds)
            execution.start(sandbox, here.path(folder))
    execution.over.wait(patience)
    with _lock:
        if (progress := execution.so_far()).is_over and _unread.get(key) is execution:
            del _unread[key]
    return progress
