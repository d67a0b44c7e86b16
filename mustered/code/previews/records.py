"""What the state knows of previews. Any process may ask for one here, and the server then runs it."""

import sqlite3
from collections.abc import Iterable
from dataclasses import replace
from enum import StrEnum
from pathlib import Path

from mustered.model.frozen import frozen
from mustered.store.disk.locks import is_locked
from mustered.store.disk.sqlite import atomic
from mustered.store.session import Session
from mustered.store.state.records import Table
from mustered.store.workspace import Workspace

SERVER_STOPPED = "the server stopped"


class Stage(StrEnum):
    CHECKOUT = "checkout"
    SETUP = "setup"
    STARTING = "starting"
    RUNNING = "running"
    FAILED = "failed"
    STOPPED = "stopped"


@frozen
class Preview:
    id: str
    """Of this start."""
    name: str
    """The first part of its host."""
    board: str
    repository: str
    number: int
    commit: str
    setup: str
    command: str
    by: str
    started: str
    stage: Stage = Stage.CHECKOUT
    cause: str | None = None
    """Why it failed or stopped."""

    @property
    def is_active(self) -> bool:
        return self.stage not in (Stage.FAILED, Stage.STOPPED)


PREVIEWS = Table("preview", Preview)
"""The latest of each open pull request, by its name."""


def host_lock(workspace: Workspace) -> Path:
    """The server that runs the previews holds it."""
    return workspace.private / "previews.lock"


def log_file(workspace: Workspace, preview: Preview) -> Path:
    """It is not in the state, where each new line would refresh every open page."""
    return workspace.private / "previews" / f"{preview.id}.log"


def remove_logs_but(workspace: Workspace, previews: Iterable[Preview]) -> None:
    kept = {preview.id for preview in previews}
    for file in workspace.private.glob("previews/*"):
        if file.stem not in kept:
            file.unlink(missing_ok=True)


def current(session: Session) -> dict[str, Preview]:
    """A server that was killed did not note that its previews went with it."""
    found = PREVIEWS.all(session.state)
    if not found or is_locked(host_lock(session.workspace)):
        return found
    return {
        name: replace(each, stage=Stage.STOPPED, cause=SERVER_STOPPED) if each.is_active else each
        for name, each in found.items()
    }


def advance(db: sqlite3.Connection, preview: Preview, stage: Stage, cause: str | None = None) -> None:
    """Unless it has ended meanwhile, or another has taken its place."""
    with atomic(db):
        if (found := PREVIEWS.get(db, preview.name)) and found.id == preview.id and found.is_active:
            PREVIEWS.put(db, preview.name, replace(found, stage=stage, cause=cause))
