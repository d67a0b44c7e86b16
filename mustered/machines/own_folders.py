"""The folder that an agent has for one routine, one scheduled skill, or one item on a board with no repository."""

import sqlite3

from mustered.model.frozen import frozen
from mustered.model.names import new_id, slugify
from mustered.model.routines import routine_in
from mustered.model.runs import Run
from mustered.store.index import routines
from mustered.store.session import Session
from mustered.store.state import chat_threads, runs
from mustered.store.state.records import Table

_PARENT = "work"


@frozen
class OwnFolder:
    name: str
    """Its path below a machine's root. The random end keeps it from a later routine of the same name."""
    seen: str = ""
    """The board's commit at its latest run."""
    copy_of: str | None = None
    """The folder that the agent had for all its work under 0.1.0, where this work used it."""


_FOLDERS = Table("folder", OwnFolder)


def of(db: sqlite3.Connection, run: Run) -> OwnFolder:
    return _FOLDERS.get(db, _key(run)) or OwnFolder(f"{_PARENT}/{run.id}")


def assign(session: Session, run: Run) -> None:
    """As a run starts, before it is saved."""
    if chat_threads.is_private(run) or not (run.sandboxed or run.abilities.has_own_shell):
        return
    own = _FOLDERS.get(session.state, _key(run)) or _from_0_1_0(session.state, run)
    if not (own and _is_the_same_work(session, run, own.seen)):
        own = OwnFolder(_new_name(run))
    _FOLDERS.put(session.state, _key(run), OwnFolder(own.name, session.view.head, own.copy_of))


def shared_name(handle: str, agent_id: str) -> str:
    return f"{handle}-{agent_id[:6]}"


def _from_0_1_0(db: sqlite3.Connection, run: Run) -> OwnFolder | None:
    """Work that has run in a folder with no record of one could read all of the shared folder already."""
    if not run.is_test and (last := runs.last_in_a_folder(db, run)):
        return OwnFolder(_new_name(run), last.briefed_from or "", shared_name(last.agent, last.agent_id))
    return None


def _is_the_same_work(session: Session, run: Run, seen: str) -> bool:
    name = routine_in(run.errand)
    if name is None or seen == session.view.head:
        return True
    from mustered.store.git.objects import Objects

    return name in routines.lasting(Objects(session.workspace.git_dir), seen, session.view.head)


def _new_name(run: Run) -> str:
    return f"{_PARENT}/{run.agent}-{slugify(run.subject, 'work')}-{new_id(6)}"


def _key(run: Run) -> str:
    return f"{run.agent_id} {run.errand or run.item_id}"
