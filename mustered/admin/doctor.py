"""Finding set-up faults before a run does."""

from collections.abc import Iterable, Iterator

from mustered.model.connections import Connection
from mustered.model.findings import Finding, Level
from mustered.model.members import Member
from mustered.model.runs import RunStatus
from mustered.model.words import counted
from mustered.registry.feature import Feature
from mustered.runs import limits, slots
from mustered.runtimes import loader
from mustered.runtimes.contract import Fault
from mustered.store.disk.disk_errors import ReadOnly
from mustered.store.disk.locks import stuck_locks
from mustered.store.disk.sqlite import get_meta
from mustered.store.git import heartbeats
from mustered.store.session import Session
from mustered.store.state import runs
from mustered.store.state.records import CONNECTIONS, CONNECTORS, PROVIDERS
from mustered.store.state.vault import Undecryptable
from mustered.tracker import shapes
from mustered.tracker.inputs import is_loopback
from mustered.tracker.shapes import Page
from mustered.tracker.sync import leadership, sync_status
from mustered.tracker.team.keys import SERVER_URL


def examine(session: Session, features: Iterable[Feature]) -> Page[Finding]:
    found = list(_workspace(session))
    for feature in features:
        found += feature.findings(session)
    for agent in (member for member in session.view.members.values() if member.is_agent):
        found += list(_agent(session, agent)) or [Finding(Level.OK, agent.handle, "connected")]
    for connector in CONNECTORS.all(session.state).values():
        topic = f"connector {connector.name}"
        if connector.oauth and not connector.tools:
            found.append(
                Finding(Level.FAULT, topic, "not authorized", f"mustered connector authorize {connector.name}")
            )
        elif not connector.enabled_for:
            found.append(
                Finding(
                    Level.NOTE, topic, "on for no agent", f"mustered connector edit {connector.name} --enable HANDLE"
                )
            )
    return Page(found, len(found), None, shapes.page(session.view, []).problems)


def _workspace(session: Session) -> Iterator[Finding]:
    problems = session.view.problems()
    yield (
        Finding(Level.FAULT, "files", counted(len(problems), "problem"), "mustered check")
        if problems
        else Finding(Level.OK, "files", "no problems")
    )
    if session.workspace.is_read_only:
        refusal = ReadOnly(session.workspace.private)
        yield Finding(Level.FAULT, "files", refusal.message, refusal.hint)
    for stuck in stuck_locks(session.workspace.private):
        yield Finding(Level.FAULT, "locks", stuck.message, stuck.hint)
    if silence := heartbeats.warning(session.state, session.view.settings):
        yield Finding(Level.FAULT, "server", silence, "start the server there, or here: mustered serve --take-over")
    elif copied := leadership.copy_notice(session):
        yield Finding(Level.NOTE, "server", copied, "stop the server there, then here: mustered serve --take-over")
    elif leader := leadership.other_leader(session):
        yield Finding(
            Level.NOTE, "server", f"agents run on the installation {leader}, not here", "mustered serve --take-over"
        )
    elif leadership.is_dispatching(session.workspace):
        yield Finding(Level.OK, "server", f"running at {get_meta(session.state, SERVER_URL)}")
    else:
        yield Finding(Level.NOTE, "server", "not running, so no agent is woken", "mustered serve")
    if trouble := sync_status.get_sync(session).trouble:
        yield Finding(Level.FAULT, "sync", trouble, "mustered sync")
    if held := runs.count(session.state, RunStatus.HELD):
        yield Finding(Level.NOTE, "runs", f"{held} wait for a person", "mustered run list")


def _agent(session: Session, agent: Member) -> Iterator[Finding]:
    connection, connect = CONNECTIONS.get(session.state, agent.id), f"mustered agent connect {agent.handle} …"
    if connection is None:
        yield Finding(Level.NOTE, agent.handle, "not connected, so its work waits", connect)
        return
    if pause := limits.pause_of(session, agent.id):
        yield Finding(
            Level.NOTE if pause.by_person or pause.until else Level.FAULT, agent.handle, pause.reason, "mustered resume"
        )
    if ceiling := slots.ceiling(session, connection):
        yield Finding(Level.NOTE, agent.handle, f"it has {connection.parallel} slots, but {ceiling.text}", ceiling.fix)
    try:
        CONNECTIONS.secret(session.state, agent.id)
        PROVIDERS.secret(session.state, connection.provider or "")
    except Undecryptable as error:
        yield Finding(Level.FAULT, agent.handle, error.message, error.hint)
    yield from (Finding(Level.FAULT, agent.handle, text, fix or connect) for text, fix in _faults(session, connection))


def _faults(session: Session, connection: Connection) -> Iterator[Fault]:
    if check := loader.driver(connection.runtime).faults:
        yield from check(session, connection)
    is_remote = connection.abilities.is_remote and not is_loopback(connection.url or "")
    if is_remote and is_loopback(get_meta(session.state, SERVER_URL) or "http://localhost"):
        yield "it cannot report back to a server on loopback", "mustered serve --public-url https://…"
