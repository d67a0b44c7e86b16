"""The shell that agents without one of their own get."""

import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from mustered.actions.registry import Doc, action
from mustered.agents import folders, hosting
from mustered.agents.sandbox import engines
from mustered.agents.sandbox.execution import Execution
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
        and engines.find(session.state) is not None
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
    execution = _begin(session, run, command, timeout)
    if not execution.over.wait(None if run.runtime is Runtime.BUILTIN else PATIENCE_SECONDS):
        note = "It is still running. Call again with the same command to keep waiting; another command stops it."
        return Ran(None, execution.output(session.mask), note)
    with _lock:
        if _unread.get(key := (session.workspace.git_dir, run.agent_id)) is execution:
            del _unread[key]
    is_offline = execution.status and not engines.choices(session.state).network
    notes = [*execution.notes, *(["The sandbox has no network."] if is_offline else [])]
    return Ran(execution.status, execution.output(session.mask), session.mask(" ".join(notes)) or None)


def _begin(session: Session, run: Run, command: str, seconds: float) -> Execution:
    sandbox, folder = engines.find(session.state), folders.of_run(session, run)
    assert sandbox
    folder.mkdir(parents=True, exist_ok=True)
    with _lock:
        if earlier := _unread.get(key := (session.workspace.git_dir, run.agent_id)):
            if (earlier.run_id, earlier.command) == (run.id, command):
                return earlier
            earlier.stop()
        execution = _unread[key] = Execution(session.workspace, run.id, command, seconds)
        execution.start(sandbox, folder)
    return execution
