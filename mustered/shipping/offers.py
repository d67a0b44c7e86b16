"""Which runs are offered which of the repository's tools."""

from mustered.agents import folders, queue
from mustered.model.connections import Runtime
from mustered.model.errors import Refused
from mustered.model.items import Item
from mustered.model.runs import Run
from mustered.store.session import Session


def files(session: Session, run: Run) -> bool:
    """A command has file tools of its own, and a client that pulls work is given nothing on this machine."""
    return run.runtime not in (Runtime.COMMAND, Runtime.MCP) and folders.has_files(session, run)


def pulls(session: Session, run: Run) -> bool:
    return folders.repository_of(session, run) is not None


def releases(session: Session, run: Run) -> bool:
    repository, item = folders.repository_of(session, run), queue.item_of(session, run)
    return bool(repository and repository.has_releases and item and not item.parent)


def tokens(session: Session, run: Run) -> bool:
    repository = folders.repository_of(session, run)
    return bool(repository and repository.github) and not folders.has_clone(session, run)


def current_run(session: Session) -> Run:
    if run := queue.current(session):
        return run
    raise Refused("the repository's tools can be used only during a run")


def item_meant(session: Session, ref: str | None) -> Item:
    """The named item, or the one of the caller's run."""
    item = session.view.item(ref) if ref else queue.item_of(session, current_run(session))
    if item is None:
        raise Refused("this run has no item", hint="give `ref`")
    return item


def own_item(session: Session, ref: str | None) -> Item:
    """An agent changes a repository only for the item that it is running on."""
    item = item_meant(session, ref)
    if session.actor.is_agent and item.id != current_run(session).item_id:
        raise Refused(f"this run is not on {item.ref}")
    return item
