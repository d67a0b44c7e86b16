"""The chore that follows each board's repository."""

from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta

from mustered.code import branch_conflicts
from mustered.code.forge_threads import outgoing
from mustered.code.mirrors.mirror import Mirror
from mustered.code.pulls import (
    release_branches,
    release_lists,
    repository_events,
    repository_refresh,
    reverted_tasks,
    small_fixes,
)
from mustered.code.task_clones import clone_removal
from mustered.model.errors import Busy, MusteredError, NotFound
from mustered.model.frozen import frozen
from mustered.model.times import instant
from mustered.store.session import DAEMON, Session
from mustered.store.state.records import Table
from mustered.store.state.repositories import REPOSITORIES
from mustered.store.workspace import Workspace
from mustered.tracker.boards import removed_boards
from mustered.tracker.team import alerts

_POLL = timedelta(minutes=1)
_POLL_BESIDE_WEBHOOKS = timedelta(minutes=5)
_BEFORE_AN_ALERT = timedelta(minutes=15)


@frozen
class Looked:
    at: str = ""
    delivery: str | None = None
    """The last webhook that this look answered."""
    trouble: str | None = None
    trouble_since: str | None = None


LOOKED = Table("code looked", Looked)


def chore(workspace: Workspace) -> float:
    with Session.open(workspace, DAEMON) as session:
        if REPOSITORIES.keys(session.state):
            removed_boards.catch_up(session)
        attached = {r.id: key for key, r in REPOSITORIES.all(session.state).items() if key in session.view.boards}
        for board in attached.values():
            mirror = Mirror.of(session, board)
            if _is_due(mirror):
                look_now(mirror)
            elif not (LOOKED.get(session.state, mirror.repository.id) or Looked()).trouble:
                with suppress(MusteredError):  # The next look meets it too, and reports it.
                    _follow_landings(mirror)
        repository_events.tell_all(session)
        clone_removal.sweep(session)
        for board in attached.values():
            with suppress(Busy, NotFound):  # The next pass sends them, unless the repository has been detached.
                outgoing.send_all(Mirror.of(session, board), board)
    return _POLL.total_seconds() / 4 if attached else 3600


def look_now(mirror: Mirror) -> Looked:
    session, repository = mirror.session, mirror.repository
    earlier = LOOKED.get(session.state, repository.id) or Looked()
    looked = Looked(instant(session.now), mirror.forge.last_webhook())
    try:
        repository_refresh.look(mirror)
        with mirror.held():
            release_branches.follow_all(mirror)
        branch_conflicts.compare(mirror)
        _follow_landings(mirror)
    except MusteredError as error:
        since = earlier.trouble_since or looked.at
        looked = replace(looked, trouble=error.message, trouble_since=since)
        if session.now - datetime.fromisoformat(since) >= _BEFORE_AN_ALERT:
            text = f"The repository of {', '.join(mirror.boards)} cannot be followed: {error.message}"
            alerts.alert(session, alerts.operators(session), text, once=f"repository {repository.id} {since}")
    LOOKED.put(session.state, repository.id, looked)
    return looked


def _follow_landings(mirror: Mirror) -> None:
    """It is cheap where nothing has landed."""
    if reverted_tasks.is_due(mirror):
        with mirror.held():
            reverted_tasks.reopen_all(mirror)
    branch_conflicts.follow(mirror)
    small_fixes.ask_for_releases(mirror)
    release_lists.follow(mirror)


def _is_due(mirror: Mirror) -> bool:
    session, forge = mirror.session, mirror.forge
    looked = LOOKED.get(session.state, mirror.repository.id) or Looked()
    pause = _POLL_BESIDE_WEBHOOKS if forge.has_webhooks() else _POLL
    is_recent = instant(session.now - pause) < looked.at <= instant(session.now)
    return not is_recent or looked.delivery != forge.last_webhook()
