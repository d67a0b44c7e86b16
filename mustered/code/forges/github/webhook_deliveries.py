"""Webhook deliveries. One only says that a repository is worth a look, so a replayed or lost one does no harm."""

import hashlib
import hmac
import sqlite3
from datetime import timedelta

from mustered.code.forges.github import connections
from mustered.code.forges.github.connections import BORROWERS, Secret
from mustered.model.errors import Forbidden, Invalid
from mustered.model.forges import event_in
from mustered.model.frozen import frozen
from mustered.model.names import new_id
from mustered.model.times import stamp, system_clock
from mustered.store.disk.sqlite import atomic
from mustered.store.state.records import Table

PATH = "/hooks/github"
_OF_REVIEWS = ("pull_request_review", "pull_request_review_comment", "pull_request_review_thread")
EVENTS = ("push", "pull_request", *_OF_REVIEWS, "issues", "issue_comment", "check_run", "status")
_TRUSTED_FOR = timedelta(days=1)


@frozen
class Delivery:
    id: str
    received: str


_LATEST = Table("github-news", Delivery)
"""By lowercase `owner/name`, and by that with ` reviews`. The empty key has the latest of all."""


def latest(db: sqlite3.Connection, full_name: str, *, about_reviews: bool = False) -> str | None:
    """A value that changes with each delivery about the repository."""
    found = _LATEST.get(db, full_name.lower() + " reviews" * about_reviews)
    return found.id if found else None


def last_delivery(db: sqlite3.Connection) -> str | None:
    found = _LATEST.get(db, "")
    return found.received if found else None


def has_webhooks(db: sqlite3.Connection, full_name: str | None = None) -> bool:
    """Whether one came in the last day. With a personal token each repository has its own, so it must be named."""
    connection = connections.load(db)
    key = "" if connection and connection.app else full_name and full_name.lower()
    found = None if key is None else _LATEST.get(db, key)
    return found is not None and found.received > stamp(system_clock() - _TRUSTED_FOR)


def forget(db: sqlite3.Connection) -> None:
    """With a new secret, no delivery is to be counted on until one has come."""
    for key in _LATEST.all(db):
        _LATEST.delete(db, key)


def receive(db: sqlite3.Connection, event: str, signature: str, body: bytes) -> None:
    """Notes it here, and in each organization that borrows the App and has the repository."""
    connection = connections.load(db)
    secret = connections.secret(db, connection, Secret.WEBHOOK) if connection and not connection.lender else ""
    expected = f"sha256={hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()}"
    if not (secret and hmac.compare_digest(expected.encode(), signature.encode(errors="replace"))):
        raise Forbidden("the delivery's signature is wrong", hint="give GitHub this organization's webhook secret")
    payload = event_in(body)
    try:
        installation = (payload.get("installation") or {}).get("id")
        repository = (payload.get("repository") or {}).get("full_name", "").lower()
    except AttributeError:
        raise Invalid("the delivery is not one of GitHub's events") from None
    _note(db, event, installation, repository)
    for path in BORROWERS.all(db) if installation else ():
        with connections.other_state(path) as borrower:
            if borrower:
                _note(borrower, event, installation, repository)


def _note(db: sqlite3.Connection, event: str, installation: int | None, repository: str) -> None:
    if installation:
        linked = connections.INSTALLATIONS.get(db, str(installation))
        if linked is None or (repository and linked.repositories is not None and repository not in linked.repositories):
            return
    with atomic(db):
        if event.startswith("installation"):
            connections.access_changed(db)
        for key in {"", repository, repository + " reviews" * (event in _OF_REVIEWS)}:
            _LATEST.put(db, key, Delivery(new_id(12), stamp(system_clock())))
