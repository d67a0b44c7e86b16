"""The credential that a monitoring system holds. It reads an organization's metrics, and nothing else."""

import secrets
import sqlite3

from mustered.model.errors import NotFound
from mustered.model.frozen import frozen
from mustered.registry.action import action
from mustered.rules.permissions import Permission
from mustered.store.session import Session
from mustered.store.state import credentials
from mustered.store.state.credentials import Kind
from mustered.store.state.records import Table
from mustered.tracker.shapes import Done

_DIGESTS = Table("metrics token", str, admits=True)


@frozen
class MetricsToken:
    token: str


@action(Permission.ADMIN, "POST /metrics-token 201", command="metrics token")
def create_metrics_token(session: Session) -> MetricsToken:
    """Make the token that reads /metrics and nothing else. It is shown this once, and ends the one before it."""
    token = f"{Kind.KEY}_{secrets.token_urlsafe(32)}"  # In a key's form, it is masked as a key is.
    _DIGESTS.put(session.state, "", credentials.digest(token))
    return MetricsToken(token)


@action(Permission.ADMIN, "DELETE /metrics-token", command="metrics revoke")
def revoke_metrics_token(session: Session) -> Done:
    """Revoke the token that reads /metrics."""
    if not has_token(session.state):
        raise NotFound("there is no metrics token")
    _DIGESTS.delete(session.state, "")
    return Done("Revoked the metrics token")


def has_token(db: sqlite3.Connection) -> bool:
    return bool(_DIGESTS.get(db, ""))


def is_token(db: sqlite3.Connection, secret: str) -> bool:
    return _DIGESTS.get(db, "") == credentials.digest(secret)
