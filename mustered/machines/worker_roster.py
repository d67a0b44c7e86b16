"""What the state knows of workers: whether the server uses them, and which ones it has seen."""

import sqlite3

from mustered.model.frozen import frozen
from mustered.store.session import Session
from mustered.store.state.records import Table
from mustered.tracker.sync import leadership


@frozen
class Broker:
    address: str
    """Without its password."""
    trouble: str | None = None


@frozen
class Worker:
    name: str
    key_id: str
    slots: int
    sandbox: str | None
    browser: bool
    connected: bool
    since: str
    """When it connected, or else when it was last seen."""


BROKER = Table("broker", Broker)
"""Under the empty key, if the server was last started with one."""
WORKERS = Table("worker", Worker)


def broker(db: sqlite3.Connection) -> Broker | None:
    return BROKER.get(db, "")


def connected(session: Session) -> list[Worker]:
    """A server that was killed did not note that its workers went with it."""
    found = [worker for worker in WORKERS.all(session.state).values() if worker.connected]
    return found if found and leadership.is_dispatching(session.workspace) else []


def obstacle(session: Session) -> str | None:
    """Why no worker can take a run."""
    if not (used := broker(session.state)):
        return None
    return used.trouble if connected(session) else "no worker is connected"
