"""The sandbox's tools: a shell for agents without one of their own, and starting an app to test it."""

from typing import Annotated

from mustered.code.task_clones import clone_setup, task_folders
from mustered.machines import machine_access, run_folders
from mustered.machines.machine import Machine, has_sandbox
from mustered.machines.sandbox import engines
from mustered.machines.shell_operations import execute
from mustered.model import ranges
from mustered.model.errors import Invalid
from mustered.model.frozen import frozen
from mustered.model.runs import Run
from mustered.registry.action import Doc, action
from mustered.rules.permissions import Permission
from mustered.runs.tools.browser_tools import has_browser
from mustered.store.session import Session

PATIENCE_SECONDS = 25.0
"""MCP clients give up after a minute, and some after half of one."""
_LONGEST_SECONDS = ranges.ARGUMENTS["run_command.timeout"].most


@frozen
class Ran:
    status: int | None
    """None while it runs, and when it was stopped."""
    output: str
    note: str | None


def has_shell(session: Session, run: Run) -> bool:
    return (
        not run.abilities.has_own_shell
        and machine_access.is_trusted(session, run)
        and run_folders.has_files(session, run)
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
    run = machine_access.run_with(session, "run_command", has_shell)
    return _execute(session, run, command, timeout, None if run.abilities.calls_tools_directly else PATIENCE_SECONDS)


def has_app(session: Session, run: Run) -> bool:
    return has_shell(session, run) or (
        run_folders.has_files(session, run) and has_browser(session, run) and Machine.of(session, run).do(has_sandbox)
    )


@action(Permission.AGENT, "POST /work/app", offered=has_app)
def start_app(session: Session, command: str, port: Annotated[int, Doc("Where it will listen.")]) -> Ran:
    """Start a server from your folder, in the foreground. Your browser and run_command reach it at localhost. It runs
    until your run ends or you start another. The same command again shows its output."""
    run = machine_access.run_with(session, "start_app", has_app)
    return _execute(session, run, command, None, PATIENCE_SECONDS, port)


def _execute(
    session: Session, run: Run, command: str, seconds: float | None, patience: float | None, port: int | None = None
) -> Ran:
    if not command.strip():
        raise Invalid("the command is empty")
    folder = task_folders.ready(session, run)
    ran = Machine.of(session, run).do(execute, run.id, folder, command, seconds, patience, port)
    if ran.is_listening:
        ways = ["browser_open"] * has_browser(session, run) + ["run_command"] * has_shell(session, run)
        apart = " Your own shell cannot." * run.abilities.has_own_shell
        return Ran(None, ran.output(session.mask), f"{' and '.join(ways)} can reach http://localhost:{port}.{apart}")
    if not ran.is_over:
        state = f"Nothing listens on port {port} yet" if port else "It is still running"
        note = f"{state}. Call again with the same command to keep waiting; another command stops it."
        return Ran(None, ran.output(session.mask), note)
    is_offline = ran.status and not ran.reaches_app and not engines.choices(session.state).network
    notes = [*ran.notes, *["The app has ended."] * bool(port), *["The sandbox has no network."] * bool(is_offline)]
    notes += filter(None, [clone_setup.news(session, run)])
    return Ran(ran.status, ran.output(session.mask), session.mask(" ".join(notes)) or None)
