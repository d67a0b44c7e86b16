"""Where the board stands against its remote. This reads no network, and the CLI loads it after every command."""

from typing import TYPE_CHECKING

from mustered.model.frozen import frozen
from mustered.model.words import counted
from mustered.registry.action import action
from mustered.rules.permissions import Permission
from mustered.store.session import Session
from mustered.store.state import sync_record

if TYPE_CHECKING:
    from mustered.store.git.remotes import Remote


@frozen
class SyncStatus:
    remote: str | None = None
    url: str | None = None
    enabled: bool = False
    """A person has agreed to push here, so the server syncs by itself."""
    ahead: int = 0
    behind: int = 0
    synced: str | None = None
    trouble: str | None = None
    rewritten: bool = False
    """Sync has stopped until an operator chooses `follow` or `restore`."""


@action(Permission.READ, "GET /sync")
def get_sync(session: Session) -> SyncStatus:
    """How many commits are unpushed or unmerged as of the last fetch, and why."""
    from mustered.store.git import remotes

    remote = remotes.find(session.workspace.on(session.workspace.main_branch(session.view.settings)))
    return against(session, remote, remote.distance()) if remote else SyncStatus()


def against(session: Session, remote: "Remote", distance: tuple[int, int]) -> SyncStatus:
    record = sync_record.load(session.state)
    enabled = record.approved_url == remote.url
    return SyncStatus(remote.label, remote.url, enabled, *distance, record.synced, record.trouble, record.rewritten)


def notice(session: Session) -> str | None:
    """One line for a board that syncs and is out of step."""
    status = get_sync(session) if sync_record.load(session.state).approved_url else SyncStatus()
    counts = [
        f"{counted(n, 'commit')} {side}" for n, side in ((status.ahead, "ahead of"), (status.behind, "behind")) if n
    ]
    if not (counts or status.trouble):
        return None
    where = f"The board is {' and '.join(counts)} {status.remote}" if counts else "The board is not syncing"
    return f"{where}: {status.trouble}" if status.trouble else where
