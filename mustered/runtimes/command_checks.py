"""Checking a command runtime's connection, and deciding whether it is confined."""

import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from mustered.machines import worker_roster
from mustered.machines.network import address_rules
from mustered.machines.sandbox import engines
from mustered.machines.sandbox_setup import shared_folder
from mustered.model.connections import WRITABLE, Connection, Preset
from mustered.model.errors import Invalid, NotFound, Unconfirmed
from mustered.model.names import parse_choice
from mustered.model.runtimes import Runtime
from mustered.runtimes.contract import Fault, Options, Setup
from mustered.store.session import Session


def connect(session: Session, options: Options) -> Setup:
    return Setup(_placed(session, _checked(session, options), unconfined=options.unconfined, yes=options.yes))


def faults(session: Session, connection: Connection) -> Iterator[Fault]:
    if worker_roster.broker(session.state):
        return  # Its program and its variables are the workers'.
    if not shutil.which(connection.command[0]):
        yield f"{connection.command[0]} is gone", None
    for name in (name for name in connection.env if name not in os.environ):
        yield f"the variable {name} is not set here", "set it where the server starts"


def _checked(session: Session, options: Options) -> Connection:
    style, env, folders = parse_choice(Preset, options.preset or Preset.PLAIN, "preset"), options.env, options.folders
    command = options.command or ([style.value] if style in (Preset.CLAUDE, Preset.CODEX) else [""])
    if not command[0]:
        raise Invalid("no command was given", hint="put it after --, or choose --preset claude or --preset codex")
    for name in env:
        if not re.fullmatch(r"[A-Za-z_]\w*", name) or name.startswith("MUSTERED_"):
            raise Invalid(
                "--env takes the name of a variable, other than Mustered's own", hint="as --env ANTHROPIC_API_KEY"
            )
    shared = [
        shared_folder(session.workspace, f.removesuffix(WRITABLE)) + WRITABLE * f.endswith(WRITABLE) for f in folders
    ]
    return Connection(
        Runtime.COMMAND,
        model=options.model,
        steps=options.steps,
        preset=style,
        command=tuple(command),
        env=tuple(env),
        folders=tuple(shared),
        hosts=tuple(str(address_rules.place(host)) for host in options.hosts),
    )


def _placed(session: Session, connection: Connection, *, unconfined: bool, yes: bool) -> Connection:
    """In the sandbox wherever it can be. `yes` alone never takes it out."""
    program, *arguments = connection.command
    if worker_roster.broker(session.state):
        return _placed_on_workers(session, connection, unconfined=unconfined, yes=yes)
    cause = "it was asked for" if unconfined else obstacle(session, program)
    sandbox = None if cause else engines.find(session.state)
    if not (sandbox and sandbox.is_container):
        if not (found := _on_path(program)):
            hint = "install it, or give its full path"
            raise NotFound(f"there is no program “{program}” on the server's PATH", hint=hint)
        program = found
    if cause and not yes:
        raise _needs_consent(program, "" if unconfined else f" ({cause})", "the server")
    return replace(connection, command=(program, *arguments), confined=not cause)


def _placed_on_workers(session: Session, connection: Connection, *, unconfined: bool, yes: bool) -> Connection:
    """Each worker finds the program itself, and has a sandbox unless that is switched off."""
    is_confined = not unconfined and engines.choices(session.state).engine is not engines.Engine.OFF
    if not (is_confined or yes):
        raise _needs_consent(connection.command[0], "" if unconfined else " (the sandbox is off)", "a worker")
    program, *arguments = connection.command
    return replace(connection, command=(_on_path(program) or program, *arguments), confined=is_confined)


def _on_path(program: str) -> str | None:
    return (found := shutil.which(program)) and os.path.normpath(Path(found).absolute())


def _needs_consent(program: str, cause: str, machine: str) -> Unconfirmed:
    return Unconfirmed(
        f"{program} would run unconfined{cause}, as {machine}'s user, on whatever the board's items ask for. "
        "It could read that user's files and Mustered's own state",
        hint="confirm with --yes",
    )


def obstacle(session: Session, program: str) -> str | None:
    """Why a program cannot be confined here."""
    sandbox, name = engines.find(session.state), Path(program).name
    if sandbox is None:
        return f"there is no sandbox, since {engines.why_none(session.state)}"
    if sandbox.is_container:
        look = ("run", "--rm", "--pull=never", "--network=none", "--entrypoint=", sandbox.choices.image)
        if engines.probe(sandbox.program, *look, "sh", "-c", 'command -v "$0"', name):
            return f"the sandbox's image {sandbox.choices.image} does not have {name}"
    return None
