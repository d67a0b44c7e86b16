"""What a provider's refusal pauses, and which of an agent's connections is left to serve a run.

A pause is kept under what was refused, so it holds every agent that would meet the same refusal, and no other."""

import hashlib
import sqlite3
from collections.abc import Iterable
from dataclasses import replace

from mustered.model.connections import Connection, Pause
from mustered.model.runs import Failure, Run
from mustered.model.times import instant
from mustered.store.session import Session
from mustered.store.state import agent_connections
from mustered.store.state.records import PAUSES


def key(failure: Failure, agent_id: str, connection: Connection) -> str:
    """Credits belong to an account, limits and capacity to one of its models, and any other fault to the connection."""
    if failure in (Failure.AUTHENTICATION, Failure.ERROR):
        return f"connection {agent_id} {connection.fallback or 0}"
    if connection.provider:
        account = f"provider {connection.provider}"
    else:
        where = (connection.command, connection.env, connection.url) if connection.command or connection.url else None
        account = f"account {hashlib.sha256(repr(where or agent_id).encode()).hexdigest()[:12]}"
    return account if failure is Failure.CREDITS else f"{account} model {connection.model or ''}".strip()


def in_force(session: Session, pause_key: str) -> Pause | None:
    pause = PAUSES.get(session.state, pause_key)
    if pause is None or (pause.until and pause.until <= instant(session.now)):
        return None
    is_closed = pause.item_id and not any(task.is_open for task in session.view.matching(pause.item_id))
    return None if is_closed else pause


def pause_on(session: Session, agent_id: str, connection: Connection) -> Pause | None:
    """One that waits for a person comes before one that ends by itself."""
    return next(filter(None, (in_force(session, each) for each in _keys(agent_id, connection))), None)


def serving(session: Session, run: Run) -> Connection | None:
    """The first that is not paused. A test names its own, and no pause holds it."""
    if run.is_test:
        return agent_connections.of_run(session.state, run)
    return first_free(session, run.agent_id, _allowed(session, run))


def first_free(session: Session, agent_id: str, connections: Iterable[Connection]) -> Connection | None:
    return next((each for each in connections if not pause_on(session, agent_id, each)), None)


def another_for(session: Session, run: Run) -> Connection | None:
    """What could take over from the connection that a run is on."""
    return first_free(session, run.agent_id, (each for each in _allowed(session, run) if each.fallback != run.fallback))


def holding_all(session: Session, agent_id: str, run: Run | None = None) -> Pause | None:
    """Where every connection is paused, the pause that ends first."""
    pauses = []
    for connection in _allowed(session, run) if run else agent_connections.of_agent(session.state, agent_id):
        if not (pause := pause_on(session, agent_id, connection)):
            return None
        pauses.append(pause)
    first = min(pauses, key=lambda pause: (not pause.until, pause.until or ""), default=None)
    return replace(first, reason=f"no fallback is left, and {first.reason}") if first and len(pauses) > 1 else first


def lift(db: sqlite3.Connection, agent_id: str) -> None:
    """All that holds the agent's connections, which may free other agents too."""
    for connection in agent_connections.of_agent(db, agent_id):
        for each in _keys(agent_id, connection):
            PAUSES.delete(db, each)


def lift_own(db: sqlite3.Connection, agent_id: str, connection: Connection) -> None:
    """A pause for a failing connection goes with that connection."""
    PAUSES.delete(db, key(Failure.ERROR, agent_id, connection))


def lift_provider(db: sqlite3.Connection, name: str) -> None:
    for each in PAUSES.keys(db):
        if f"{each} ".startswith(f"provider {name} "):
            PAUSES.delete(db, each)
    for agent_id, connection in agent_connections.on_provider(db, name):
        lift_own(db, agent_id, connection)


def _keys(agent_id: str, connection: Connection) -> list[str]:
    return [key(kind, agent_id, connection) for kind in (Failure.ERROR, Failure.CREDITS, Failure.RATE_LIMIT)]


def _allowed(session: Session, run: Run) -> list[Connection]:
    """A routine that asks for the sandbox never falls back to a command outside it."""
    found = agent_connections.of_agent(session.state, run.agent_id)
    return [each for each in found if not (each.fallback and each.is_unconfined and run.sandboxed and run.round)]
