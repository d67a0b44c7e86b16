"""An agent's connections in the order that they are tried: its first, and then its fallbacks."""

import sqlite3

from mustered.model.connections import Connection
from mustered.model.runs import Run
from mustered.store.state.records import CONNECTIONS, FALLBACKS, PROVIDERS


def of_agent(db: sqlite3.Connection, agent_id: str) -> list[Connection]:
    first = CONNECTIONS.get(db, agent_id)
    if first is None or first.abilities.pulls_work:
        return [first] if first else []
    return [first, *fallbacks(db, agent_id)]


def fallbacks(db: sqlite3.Connection, agent_id: str) -> list[Connection]:
    return sorted(FALLBACKS.under(db, f"{agent_id} "), key=lambda each: each.fallback or 0)


def of_run(db: sqlite3.Connection, run: Run) -> Connection | None:
    """The one that a run was started on."""
    return FALLBACKS.get(db, _key(run.agent_id, run.fallback)) if run.fallback else CONNECTIONS.get(db, run.agent_id)


def secret(db: sqlite3.Connection, agent_id: str, connection: Connection) -> str | None:
    """Its provider's key, or else its own secret."""
    if connection.provider:
        return PROVIDERS.secret(db, connection.provider)
    if connection.fallback:
        return FALLBACKS.secret(db, _key(agent_id, connection.fallback))
    return CONNECTIONS.secret(db, agent_id)


def put_fallback(db: sqlite3.Connection, agent_id: str, connection: Connection, own_secret: str | None) -> None:
    FALLBACKS.put(db, _key(agent_id, connection.fallback), connection, own_secret)


def delete_fallback(db: sqlite3.Connection, agent_id: str, connection: Connection) -> None:
    FALLBACKS.delete(db, _key(agent_id, connection.fallback))


def on_provider(db: sqlite3.Connection, name: str) -> list[tuple[str, Connection]]:
    """Each connection that uses the provider, after its agent's id."""
    stored = (*CONNECTIONS.all(db).items(), *FALLBACKS.all(db).items())
    return [(key.partition(" ")[0], connection) for key, connection in stored if connection.provider == name]


def _key(agent_id: str, number: int | None) -> str:
    return f"{agent_id} {number}"
