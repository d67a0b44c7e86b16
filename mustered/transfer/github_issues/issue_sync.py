"""When to look at a board's issues: after a webhook, after a commit, and on the clock."""

from dataclasses import replace
from datetime import datetime, timedelta

from mustered.code.forges.github import tokens, webhook_deliveries
from mustered.code.forges.github.api import Declined, RateLimited
from mustered.model.errors import Busy, MusteredError, Unreachable
from mustered.model.times import instant, stamp
from mustered.store.session import DAEMON, Session
from mustered.store.state.issue_syncs import LOOKS, PAIRINGS, Look, Pairing
from mustered.store.workspace import Workspace
from mustered.tracker.boards import removed_boards
from mustered.tracker.team import alerts

_POLL = timedelta(minutes=1)
_POLL_WITH_WEBHOOKS = timedelta(minutes=10)
_IDLE_SECONDS = 3600


def chore(workspace: Workspace) -> float:
    with Session.open(workspace, DAEMON) as session:
        if PAIRINGS.keys(session.state):
            removed_boards.catch_up(session)
        pairings = [each for each in PAIRINGS.all(session.state).values() if each.board in session.view.boards]
    waits = (_keep_up(workspace, each) - workspace.clock() for each in pairings)
    return min((max(wait.total_seconds(), 1) for wait in waits), default=_IDLE_SECONDS)


def _keep_up(workspace: Workspace, pairing: Pairing) -> datetime:
    """Returns when it is next due."""
    with Session.open(workspace, DAEMON) as session:
        db = session.state
        was, delivery = LOOKS.get(db, pairing.board) or Look(), webhook_deliveries.latest(db, pairing.repository)
        polls = was.due <= instant(session.now) or (delivery != was.delivery and not was.trouble)
        if not polls and (was.trouble or was.head == session.view.head):
            return datetime.fromisoformat(was.due)
        from mustered.transfer.github_issues.issue_steps import Steps

        look = replace(was, head=session.view.head, trouble=None)
        try:
            since = Steps(session, pairing).take(was.since, polls=polls)
            if polls:
                pause = _POLL_WITH_WEBHOOKS if webhook_deliveries.has_webhooks(db, pairing.repository) else _POLL
                look = Look(stamp(session.now), instant(session.now + pause), since, look.head, delivery)
        except MusteredError as error:
            look = replace(look, due=instant(_retry_at(session, pairing, error)), trouble=error.message)
        # An operator may have chosen another repository meanwhile.
        if PAIRINGS.get(db, pairing.board) == pairing:
            LOOKS.put(db, pairing.board, look)
        return datetime.fromisoformat(look.due)


def _retry_at(session: Session, pairing: Pairing, error: MusteredError) -> datetime:
    if isinstance(error, Declined):
        tokens.retire(session.state, pairing.repository)  # A token dies early when its installation is changed.
    if not isinstance(error, Busy | Unreachable):
        text = f"{pairing.board} is out of step with the issues of {pairing.repository}: {error.message}."
        once = f"issues {pairing.board} {session.now:%F} {error.message}"
        alerts.alert(session, alerts.operators(session), text, once=once, page="/settings/github")
    return max(error.until, session.now) if isinstance(error, RateLimited) else session.now + _POLL
