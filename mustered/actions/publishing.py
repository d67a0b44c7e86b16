"""Giving the board a remote, for someone who has no terminal on the server."""

from mustered.actions import inputs
from mustered.actions.registry import action
from mustered.actions.sync_status import SyncStatus, get_sync
from mustered.model.errors import Refused
from mustered.model.settings import CODE_REPOSITORY_BRANCH
from mustered.rules.permissions import Permission
from mustered.store import git, remotes
from mustered.store.session import Session


@action(Permission.OPERATOR, "PUT /sync/remote")
def set_remote(session: Session, url: str) -> SyncStatus:
    """Set the remote that the board is shared through. Nothing is pushed until a sync is agreed to."""
    workspace, address = session.workspace, inputs.git_url(url.strip())
    remote = remotes.find(workspace)
    if remote and workspace.branch == CODE_REPOSITORY_BRANCH:
        raise Refused(f"{remote.name} is the code's remote too, so it is changed with git alone")
    git.run(workspace.git_dir, "remote", *(("set-url", remote.name) if remote else ("add", "origin")), address)
    return get_sync(session)
