"""Where a run works. Every such folder lies outside the workspace."""

import sqlite3
from pathlib import Path

from mustered.machines import machine_access, own_folders
from mustered.model.code import Repository
from mustered.model.runs import ANY_RUN, Run
from mustered.store.session import Session
from mustered.store.state import chat_threads, state
from mustered.store.state.repositories import REPOSITORIES


def of_run(session: Session, run: Run) -> Path:
    """Its task's clone, where it has one, or its chat's folder. Otherwise the one that its agent has for this work."""
    if chat_threads.is_private(run):
        return of_errand(session, run.errand)
    repository = repository_of(session, run) if has_clone(session, run) else None
    if repository:
        return clones(session) / f"{repository.id}-{run.item_id}"
    return root(session.state) / own_folders.of(session.state, run).name


def of_errand(session: Session, errand: str) -> Path:
    return root(session.state) / "errands" / errand.replace(" ", "-")


def clones(session: Session) -> Path:
    return root(session.state) / "clones"


def repository_of(session: Session, run: Run) -> Repository | None:
    item = next(iter(session.view.matching(run.item_id)), None) if run.item_id else None
    return REPOSITORIES.get(session.state, item.board) if item else None


def has_clone(session: Session, run: Run) -> bool:
    """A run elsewhere has one too, where it may use the server's machine."""
    has_code = REPOSITORIES.keys(session.state) if run.errand == ANY_RUN else repository_of(session, run)
    return bool(has_code and run.runtime and (run.abilities.is_hosted or machine_access.is_trusted(session, run)))


def has_files(session: Session, run: Run) -> bool:
    """Whether the run's work calls for files and a shell."""
    return bool(run.sandboxed) or has_clone(session, run)


def root(db: sqlite3.Connection) -> Path:
    from platformdirs import user_state_path

    return user_state_path("mustered") / state.installation(db)


def name_of(db: sqlite3.Connection, folder: Path) -> str:
    """It is the same on every machine."""
    return str(folder.relative_to(root(db)))


def repository_id_of(db: sqlite3.Connection, folder: Path) -> str | None:
    """If the folder is a task's clone."""
    return folder.name.partition("-")[0] if folder.parent == root(db) / "clones" else None
