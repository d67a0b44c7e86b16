"""What the sidebar needs from git. Every open page asks at each change, so an answer is kept while its causes last."""

import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from mustered.model.settings import PROPOSALS
from mustered.store.disk.locks import read_text
from mustered.store.git import remotes
from mustered.store.git.objects import Objects
from mustered.store.session import Session
from mustered.tracker.proposal_branches import Proposal
from mustered.tracker.sync import proposals, sync_status
from mustered.tracker.sync.sync_status import SyncStatus

T = TypeVar("T")
_OTHER_CONFIG_SECONDS = 15
"""The user's own git config can rewrite a remote's URL too, and only git knows all of its files."""


class Sidebar:
    def __init__(self) -> None:
        self._kept: dict[str, tuple[object, Any]] = {}

    def proposals(self, session: Session) -> Sequence[Proposal]:
        """Those that wait for the caller."""
        refs = Objects(session.workspace.git_dir).repo.references.iterator()
        tips = {ref.name: ref.target for ref in refs if f"/{PROPOSALS}" in ref.name}
        if not tips:
            return []
        causes = session.view.head, tips
        found = self._keep("proposals", causes, lambda: proposals.list_proposals(session).items)
        return self._keep(f"proposals of {session.actor.id}", causes, lambda: proposals.to_decide(session, found))

    def sync(self, session: Session) -> SyncStatus:
        """The server's workspace is the main line, which is the one that syncs."""
        workspace = session.workspace
        config = read_text(workspace.git_dir / "config"), time.monotonic() // _OTHER_CONFIG_SECONDS
        remote = self._keep("remote", config, lambda: remotes.find(workspace))
        if remote is None:
            return SyncStatus()
        distance = self._keep("distance", (workspace.head(), remote.tip()), remote.distance)
        return sync_status.against(session, remote, distance)

    def _keep(self, name: str, causes: object, find: Callable[[], T]) -> T:
        kept = self._kept.get(name)
        if kept is None or kept[0] != causes:
            kept = self._kept[name] = causes, find()
        answer: T = kept[1]
        return answer
