"""Workers' keys, the workers that were seen with them, and what the doctor finds."""

import secrets
import sqlite3
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated

from mustered.machines import worker_roster
from mustered.machines.worker_roster import WORKERS, Broker, Worker
from mustered.model import input_limits
from mustered.model.errors import NotFound, Unauthenticated, suggest
from mustered.model.findings import Finding, Level
from mustered.model.frozen import frozen
from mustered.model.names import new_id, one_line
from mustered.model.runs import RunStatus
from mustered.model.times import stamp
from mustered.model.words import counted
from mustered.registry.action import Doc, action
from mustered.rules.permissions import Permission
from mustered.runs import limits
from mustered.store.disk.sqlite import atomic
from mustered.store.session import Session
from mustered.store.state import credentials, lent_keys, runs
from mustered.store.state.records import Table
from mustered.tracker.shapes import Done


@frozen
class WorkerKey:
    id: str
    name: str
    created: str
    created_by: str


@frozen
class NewWorkerKey:
    key: str
    id: str


@frozen
class WorkerShape(Worker):
    runs: Sequence[str]
    """The ids of those that it is working on."""


@frozen
class WorkersShape:
    broker: Broker | None
    """None where runs happen in the server."""
    workers: Sequence[WorkerShape]
    keys: Sequence[WorkerKey]


_KEYS = Table(lent_keys.WORKER_KEY, WorkerKey, admits=True)
"""By the secret's digest."""
SECRETS = Table("worker's command", str)
"""By worker: the logins and variables that its commands were given, which no comment or push may hold."""


@action(Permission.PERSON, "GET /workers")
def list_workers(session: Session) -> WorkersShape:
    """Show the broker, the workers that were seen, and the keys that workers may use."""
    db, connected = session.state, worker_roster.connected(session)
    running = runs.find(db, RunStatus.RUNNING)
    workers = [
        WorkerShape(**vars(replace(w, connected=w in connected)), runs=[r.id for r in running if r.worker == w.name])
        for w in WORKERS.all(db).values()
    ]
    return WorkersShape(worker_roster.broker(db), workers, sorted(_KEYS.all(db).values(), key=lambda key: key.created))


@action(Permission.OPERATOR, "POST /worker-keys 201", command="worker-key create")
def create_worker_key(session: Session, name: Annotated[str, Doc("Which machines it is for.")] = "") -> NewWorkerKey:
    """Make a key for workers. Whoever has it can take runs, with their providers' keys. It is shown this once."""
    secret = f"wrk_{secrets.token_urlsafe(32)}"
    key = WorkerKey(new_id(8), one_line(name)[: input_limits.WORD_CHARS], stamp(session.now), session.actor.handle)
    _KEYS.put(session.state, credentials.digest(secret), key)
    return NewWorkerKey(secret, key.id)


@action(Permission.OPERATOR, "DELETE /worker-keys/{id}", command="worker-key revoke ID")
def revoke_worker_key(session: Session, id: str) -> Done:
    """Revoke a key. Its workers are cut off and forgotten, and their runs go on elsewhere."""
    db = session.state
    with atomic(db):
        digests = {key.id: digest for digest, key in _KEYS.all(db).items()}
        if id not in digests:
            raise NotFound(f"there is no worker key “{id}”", hint=suggest(id, digests))
        _KEYS.delete(db, digests[id])
        lent_keys.forget_keyless(db)
    return Done(f"Revoked the worker key {id}")


def authenticate(db: sqlite3.Connection, secret: str) -> WorkerKey:
    if key := _KEYS.get(db, credentials.digest(secret)):
        return key
    raise Unauthenticated("this worker key is not valid", hint="an operator makes one with: mustered worker-key create")


def findings(session: Session) -> Iterator[Finding]:
    broker, connected = worker_roster.broker(session.state), worker_roster.connected(session)
    if not broker:
        return
    if broker.trouble:
        fix = f"run Redis or Valkey at {broker.address}, and give each worker that URL with its password"
        yield Finding(Level.FAULT, "broker", broker.trouble, fix)
    else:
        yield Finding(Level.OK, "broker", broker.address)
    if not connected:
        yield Finding(Level.FAULT, "workers", "none is connected, so builtin and command runs wait", "mustered worker")
    for worker in connected:
        lacks = [*["no sandbox"] * (not worker.sandbox), *["no browser"] * (not worker.browser)]
        text = f"connected{' with ' * bool(lacks)}{' and '.join(lacks)}"
        yield Finding(Level.NOTE if lacks else Level.OK, f"worker {worker.name}", text)
    if (slots := sum(worker.slots for worker in connected)) > (most := limits.limits(session).concurrent_runs):
        text = f"they have room for {counted(slots, 'run')}, and the limit on concurrent runs is {most}"
        yield Finding(Level.NOTE, "workers", text, f"mustered limits --set concurrent_runs={slots}")
