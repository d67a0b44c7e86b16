"""Which runs are offered which of the repository's tools."""

from mustered.code.mirrors.mirror import Mirror
from mustered.machines import machine_access, run_folders
from mustered.model.code import Repository
from mustered.model.errors import Refused
from mustered.model.items import Item
from mustered.model.runs import ANY_RUN, NO_RUN_HINT, Run
from mustered.runs import queue
from mustered.store.session import Session
from mustered.store.state.repositories import REPOSITORIES


def files(session: Session, run: Run) -> bool:
    """A command has file tools of its own."""
    return (
        not run.abilities.has_own_shell
        and run_folders.has_files(session, run)
        and machine_access.is_trusted(session, run)
    )


def on_an_item(_session: Session, run: Run) -> bool:
    return bool(run.item_id) or run.errand == ANY_RUN


def pulls(session: Session, run: Run) -> bool:
    return bool(_repositories(session, run))


def releases(session: Session, run: Run) -> bool:
    item = queue.item_of(session, run)
    return not (item and item.parent) and any(repository.has_releases for repository in _repositories(session, run))


def tokens(session: Session, run: Run) -> bool:
    """An agent's key is any admin's to make, and a forge's credential is an operator's to lend."""
    can_lend = any(Mirror(session, repository).forge.lends_tokens for repository in _repositories(session, run))
    is_elsewhere = not run.abilities.is_hosted
    return can_lend and is_elsewhere and machine_access.is_trusted(session, run)


def _repositories(session: Session, run: Run) -> list[Repository]:
    if run.errand == ANY_RUN:
        return list(REPOSITORIES.all(session.state).values())
    return [repository] if (repository := run_folders.repository_of(session, run)) else []


def current_run(session: Session) -> Run:
    if run := session.current_run:
        return run
    raise Refused("the repository's tools can be used only during a run", hint=NO_RUN_HINT)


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
