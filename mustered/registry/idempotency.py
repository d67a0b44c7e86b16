"""Carrying out a request once, however often it is sent with the same idempotency key."""

import sqlite3
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from mustered.model.errors import Conflict, MusteredError
from mustered.store.disk.disk_errors import Unfinished
from mustered.store.disk.sqlite import atomic
from mustered.store.git import commit_messages, git
from mustered.store.session import Session
from mustered.store.state import stored_replies
from mustered.store.state.stored_replies import Reply, Ticket
from mustered.store.transaction import Transaction


class Repeated(Exception):
    """The request was carried out before. The door answers with what it returned then."""

    def __init__(self, body: Any) -> None:
        self.body = body


def once(session: Session, ticket: Ticket | None, work: Callable[[], Any]) -> Any:
    if ticket is None:
        return work()
    return _commit_once(session, ticket, work) if isinstance(session, Transaction) else _try_once(session, ticket, work)


def repeat_message(session: Session, ticket: Ticket) -> None:
    """The first request may have given up the right that it took. A bare message is repeated, and no other reply."""
    earlier = stored_replies.find(session.state, ticket, session.now)
    if earlier and earlier.action_id is None and isinstance(earlier.body, dict) and [*earlier.body] == ["message"]:
        raise Repeated(earlier.body)


def _commit_once(tx: Transaction, ticket: Ticket, work: Callable[[], Any]) -> Any:
    """The reply is kept before the commit, and counts only if that exists. So no crash can part the two."""
    earlier = stored_replies.find(tx.state, ticket, tx.now)
    if earlier and _was_committed(tx, earlier):
        ticket.replies.append(earlier)
        raise Repeated(earlier.body)
    action_id, body = tx.action_id, work()
    reply = Reply(ticket.request, body, action_id, tx.workspace.head(), commit_messages.subject(tx.lines))
    stored_replies.keep(tx.state, ticket, reply, tx.now)
    ticket.replies.append(reply)
    return body


def _was_committed(tx: Transaction, reply: Reply) -> bool:
    """On any branch, since it may have been a proposal. Asking for the base takes a write out of its group."""
    since = [f"^{reply.after}"] if reply.after and tx.objects.has(reply.after) else []
    search = ("rev-list", "--max-count=1", f"--grep=^Action-Id: {reply.action_id}$", "--all", tx.base, *since)
    return bool(git.run(tx.workspace.git_dir, *search))


def _try_once(session: Session, ticket: Ticket, work: Callable[[], Any]) -> Any:
    """Work on the state or on another service leaves no one mark, so it is noted before it starts."""
    db = session.state
    with atomic(db):
        if (earlier := stored_replies.find(db, ticket, session.now)) is None:
            stored_replies.keep(db, ticket, Reply(ticket.request), session.now)
    if earlier and earlier.body is not None:
        raise Repeated(earlier.body)
    if earlier:
        message = "the first request with this Idempotency-Key has not ended or was cut off, so nothing was done again"
        raise Conflict(message, hint="look whether it was carried out, and if not, send it with a new key")
    try:
        body = work()
    except MusteredError as error:
        if not isinstance(error, Unfinished):
            stored_replies.forget(db, ticket)
        raise
    with suppress(sqlite3.Error):  # The work is done, and must not seem to have failed.
        stored_replies.keep(db, ticket, Reply(ticket.request, body), session.now)
    return body
