"""Giving the board a remote, changing it and taking it away, for someone who has no terminal on the server."""

from typing import Annotated

from mustered.model.errors import Refused
from mustered.model.settings import CODE_REPOSITORY_BRANCH
from mustered.registry.action import Doc, action
from mustered.rules.permissions import Permission
from mustered.store.git import git, remotes
from mustered.store.git.remotes import Remote
from mustered.store.session import Session
from mustered.store.state import sync_record
from mustered.store.state.sync_record import SyncRecord
from mustered.tracker import inputs
from mustered.tracker.shapes import Done
from mustered.tracker.sync.sync_status import SyncStatus, get_sync


@action(Permission.OPERATOR, "PUT /sync/remote", command="remote set URL")
def set_remote(session: Session, url: Annotated[str, Doc("An https:// or ssh URL, or a full path.")]) -> SyncStatus:
    """Set or change the remote that the board is shared through. Nothing is pushed until a sync is agreed to."""
    git_dir, address = session.workspace.git_dir, inputs.git_url(url.strip())
    remote = remotes.find(session.workspace)
    if remote is None:
        git.run(git_dir, "remote", "add", "origin", address)
    elif _own(session, remote).url != address:
        git.run(git_dir, "config", "--replace-all", f"remote.{remote.name}.url", address)
        git.attempt(git_dir, "config", "--unset-all", f"remote.{remote.name}.pushurl")
        sync_record.save(session.state, SyncRecord())
    return get_sync(session)


@action(Permission.OPERATOR, "DELETE /sync/remote", command="remote remove")
def remove_remote(session: Session) -> Done:
    """Stop sharing the board through its remote. The board stays whole here, and nothing changes there."""
    remote = _own(session, remotes.require(session.workspace))
    git.run(session.workspace.git_dir, "remote", "remove", remote.name)
    sync_record.save(session.state, SyncRecord())
    return Done(f"Removed the remote {remote.name}")


def shares_the_codes(session: Session) -> bool:
    return session.workspace.branch == CODE_REPOSITORY_BRANCH


def _own(session: Session, remote: Remote) -> Remote:
    if shares_the_codes(session):
        raise Refused(
            f"{remote.name} is the code's remote too, so it is changed with git alone",
            hint=f"git remote set-url {remote.name} URL",
        )
    return remote
