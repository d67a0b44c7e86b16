"""An operator's choices for the sandbox, and what the doctor finds."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from mustered.machines import own_folders, run_folders, worker_roster
from mustered.machines.browser import refused_addresses
from mustered.machines.sandbox import engines, visible_files
from mustered.machines.sandbox.engines import Choices, Engine
from mustered.model.errors import Invalid, NotFound, Refused
from mustered.model.findings import Finding, Level
from mustered.model.frozen import frozen
from mustered.model.names import parse_choice
from mustered.registry.action import Doc, action
from mustered.rules.permissions import Permission
from mustered.store.disk.sqlite import atomic
from mustered.store.session import Session
from mustered.store.state import agent_connections
from mustered.store.workspace import Workspace


@frozen
class SandboxShape(Choices):
    in_use: Engine | None = None
    missing: str | None = None
    """Why there is none."""


@action(Permission.PERSON, "GET /sandbox", command="sandbox show")
def get_sandbox(session: Session) -> SandboxShape:
    """Show what confines agents' commands, and what they may read and reach."""
    db, sandbox = session.state, engines.find(session.state)
    found = (sandbox.engine, None) if sandbox else (None, engines.why_none(db))
    return SandboxShape(**vars(engines.choices(db)), in_use=found[0], missing=found[1])


@action(Permission.OPERATOR, "PATCH /sandbox")
def set_sandbox(
    session: Session,
    network: Annotated[bool | None, Doc("Whether commands may reach the internet and the allowed addresses.")] = None,
    engine: Annotated[str | None, Doc("auto, bubblewrap, podman, docker or off.")] = None,
    image: Annotated[str | None, Doc("For Podman and Docker. It needs git and python3.")] = None,
    add_folders: Annotated[Sequence[str], Doc("Folders or files that every command may also read.")] = (),
    remove_folders: Sequence[str] = (),
) -> SandboxShape:
    """Change the sandbox, for commands that start from now on."""
    db = session.state
    if image and not re.fullmatch(r"\w[\w./:@-]{0,254}", image):
        raise Invalid(f"“{image}” is not the name of an image", hint="write it as node:22")
    with atomic(db):
        now = engines.choices(db)
        unwanted = [str(_path(text)) for text in remove_folders]
        if unknown := [text for text in unwanted if text not in now.folders]:
            raise NotFound(f"{unknown[0]} is not one of the sandbox's folders")
        wanted = dict.fromkeys((*now.folders, *(shared_folder(session.workspace, text) for text in add_folders)))
        chosen = replace(
            now,
            network=now.network if network is None else network,
            engine=parse_choice(Engine, engine, "sandbox engine") if engine else now.engine,
            image=now.image if image is None else image or Choices.image,
            folders=tuple(folder for folder in wanted if folder not in unwanted),
        )
        engines.choose(db, chosen)
        refused_addresses.drop_allowed(db)
    return get_sandbox(session)


def shared_folder(workspace: Workspace, text: str) -> str:
    path = _path(text)
    if not (path.is_absolute() and os.access(path, os.F_OK)):
        raise NotFound(f"there is no folder “{text}” on the server", hint="give its full path")
    real, home = path.resolve(), Path.home().resolve()
    secrets = visible_files.secret(workspace) - {home}
    if real in (home, Path("/")) or any(real.is_relative_to(secret) for secret in secrets):
        raise Refused(
            f"{path} cannot be shared: the sandbox hides the home folder, the workspace and Mustered's own folders",
            hint="name just the folder that the command needs",
        )
    return str(path)


def _path(text: str) -> Path:
    return Path(os.path.normpath(re.sub(r"^~(?=/|$)", lambda _: str(Path.home()), text.strip())))


def findings(session: Session) -> Iterator[Finding]:
    from mustered.machines.sandbox import self_test

    shape = get_sandbox(session)
    fix = how_to_get_one(shape)
    sandbox = engines.find(session.state)
    if sandbox and (fault := self_test.fault(session.workspace, session.state, sandbox)):
        needs = f"use an image with git, python3 and timeout, and let it share {run_folders.root(session.state)}"
        text = f"{sandbox.engine} is there, but a command does not work in it ({fault})"
        yield Finding(Level.FAULT, "sandbox", text, needs if sandbox.is_container else fix)
    elif not shape.in_use:
        yield Finding(Level.NOTE, "sandbox", f"there is none, so builtin agents have no shell: {shape.missing}", fix)
    elif shape.network is None:
        text = f"{shape.in_use}; with no network, builds cannot fetch packages, nor can QA reach a staging site"
        yield Finding(Level.NOTE, "sandbox", text, "mustered sandbox set --network, or --no-network")
    else:
        yield Finding(Level.OK, "sandbox", f"{shape.in_use}, with{'' if shape.network else 'out'} network")
    for agent in session.view.members.values():
        shared = run_folders.root(session.state) / own_folders.shared_name(agent.handle, agent.id)
        if any(shared.glob("*")):
            text = f"{shared} holds files from release 0.1.0, and the work that left them gets a copy at its next run"
            yield Finding(Level.NOTE, agent.handle, text, "delete it once that work has run, or is over")
        for connection in agent_connections.of_agent(session.state, agent.id):
            topic, which = connection.named_for(agent.handle), connection.fallback
            if connection.confined and not (shape.in_use or worker_roster.broker(session.state)):
                yield Finding(Level.FAULT, topic, "it was connected to run in the sandbox, and there is none", fix)
            elif connection.is_unconfined:
                again = f"mustered agent connect {agent.handle} command …{f' --fallback {which}' if which else ''}"
                yield Finding(Level.NOTE, topic, "its command runs unconfined", again if shape.in_use else fix)


def how_to_get_one(shape: SandboxShape) -> str:
    if shape.engine is Engine.OFF:
        return "mustered sandbox set --engine auto"
    container = f"start Podman or Docker, and pull the image {shape.image}"
    if sys.platform != "linux" or shape.engine in (Engine.PODMAN, Engine.DOCKER):
        return container
    return f"install bubblewrap (apt install bubblewrap) and let it make user namespaces; or {container}"
