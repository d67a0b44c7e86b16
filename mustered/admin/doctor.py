"""Finding set-up faults before a run does."""

from collections.abc import Iterable, Iterator

from mustered.model.connections import Connection
from mustered.model.findings import Finding, Level
from mustered.model.members import Member
from mustered.model.runs import RunStatus
from mustered.model.words import counted
from mustered.registry.feature import Feature
from mustered.runs import connection_pauses, limits, slots
from mustered.runtimes import loader
from mustered.runtimes.contract import Fault
from mustered.store.disk.disk_errors import ReadOnly
from mustered.store.disk.locks import stuck_locks
from mustered.store.disk.sqlite import get_meta
from mustered.store.git import heartbeats
from mustered.store.session import Session
from mustered.store.state import agent_connections, runs
from mustered.store.state.records import CONNECTORS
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
    connections = agent_connections.of_agent(session.state, agent.id)
    if not connections:
        fix = f"mustered agent connect {agent.handle} …"
        yield Finding(Level.NOTE, agent.handle, "not connected, so its work waits", fix)
        return
    pauses = (
        *(connection_pauses.in_force(session, key) for key in (limits.EVERYONE, agent.id)),
        *(connection_pauses.pause_on(session, agent.id, connection) for connection in connections),
    )
    for pause in dict.fromkeys(filter(None, pauses)):
        level = Level.NOTE if pause.by_person or pause.until else Level.FAULT
        yield Finding(level, agent.handle, pause.reason, limits.of_pause(session, pause, agent.handle).fix)
    if ceiling := slots.ceiling(session, first := connections[0]):
        yield Finding(Level.NOTE, agent.handle, f"it has {first.parallel} slots, but {ceiling.text}", ceiling.fix)
    for connection in connections:
        yield from _connection(session, agent, connection)


def _connection(session: Session, agent: Member, connection: Connection) -> Iterator[Finding]:
    topic, connect = connection.named_for(agent.handle), f"mustered agent connect {agent.handle} …"
    connect += f" --fallback {connection.fallback}" if connection.fallback else ""
    try:
        agent_connections.secret(session.state, agent.id, connection)
    except Undecryptable as error:
        yield Finding(Level.FAULT, topic, error.message, error.hint)
    yield from (Finding(Level.FAULT, topic, text, fix or connect) for text, fix in _faults(session, connection))


def _faults(session: Session, connection: Connection) -> Iterator[Fault]:
    if check := loader.driver(connection.runtime).faults:
        yield from check(session, connection)
    is_remote = connection.abilities.is_remote and not is_loopback(connection.url or "")
    if is_remote and is_loopback(get_meta(session.state, SERVER_URL) or "http://localhost"):
        yield "it cannot report back to a server on loopback", "mustered serve --public-url https://…"
