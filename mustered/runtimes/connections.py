"""Model providers, and how each agent gets its work."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Annotated

from mustered.model.connections import Connection, Provider
from mustered.model.errors import Invalid, NotFound, Refused
from mustered.model.frozen import frozen
from mustered.model.members import Member
from mustered.model.names import optional_word, parse_choice
from mustered.model.runs import RunStatus, Trigger, Why
from mustered.model.runtimes import Runtime
from mustered.model.times import instant
from mustered.registry.action import Doc, action
from mustered.rules.permissions import Permission
from mustered.rules.readiness import Reason
from mustered.runs import connection_pauses, endings, limits, queue
from mustered.runs.briefing import briefing
from mustered.runs.run_actions import RunShape, run_shape
from mustered.runs.slots import Slots, ceiling
from mustered.runtimes.models import providers
from mustered.store.disk.sqlite import atomic, get_meta
from mustered.store.session import Session
from mustered.store.state import agent_connections, runs
from mustered.store.state.records import CONNECTIONS, PAUSES, PROVIDERS
from mustered.store.state.runs import Usage
from mustered.tracker import inputs, shapes
from mustered.tracker.shapes import Done, Page
from mustered.tracker.sync import leadership
from mustered.tracker.team.keys import SERVER_URL

_STEPS = {"dev": 100, "qa": 120}
_DEFAULT_STEPS = 60
_RUNTIMES = sorted(Runtime, key=lambda runtime: runtime.abilities.pulls_work)
Fallback = Annotated[int | None, Doc("The fallback with this number, in place of the first connection.", metavar="N")]


@frozen
class Standing:
    """How one of an agent's connections stands."""

    connection: Connection
    label: str
    in_use: bool
    """The agent's next run would start on it."""
    paused: Reason | None


@frozen
class AgentShape:
    handle: str
    name: str
    skills: Sequence[str]
    connection: Connection | None
    paused: str | None
    working_on: str | None
    waiting_runs: int
    used: Usage
    """In the last 24 hours."""
    ceiling: Reason | None
    """What keeps it from using all of its slots."""
    connections: Sequence[Standing]
    """The first and then its fallbacks, in the order that they are tried."""
    held: Reason | None
    """The pause or the cap that keeps its runs from starting, with what would lift it."""


@frozen
class Connected(AgentShape):
    signing_secret: str | None = None
    """For a webhook's receiver. It is shown this once."""
    instructions: str | None = None
    """For a routine's saved prompt."""


@frozen
class Briefing:
    briefing: str


@action(Permission.PERSON, "GET /providers", command="provider list")
def list_providers(session: Session) -> Page[Provider]:
    """List the model providers. Their keys are never shown."""
    return shapes.page(session.view, list(PROVIDERS.all(session.state).values()))


@action(Permission.OPERATOR, "PUT /providers/{name}")
def add_provider(
    session: Session,
    name: str,
    kind: Annotated[str, Doc("anthropic, openai, gemini, xai or openai-compatible.")],
    url: Annotated[str | None, Doc("The API's base URL, where it is not the provider's own.")] = None,
    key: Annotated[str, Doc("Stored encrypted. A local model may need none.")] = "",
) -> Provider:
    """Add a model provider."""
    name, key = inputs.name(name), inputs.secret(key)
    with atomic(session.state):
        if PROVIDERS.get(session.state, name):
            hint = f"choose another name, or change it with: mustered provider edit {name}"
            raise Refused(f"there is a provider {name} already", hint=hint)
        provider = providers.checked(name, kind, url, has_key=bool(key))
        PROVIDERS.put(session.state, name, provider, key)
    return provider


@action(Permission.OPERATOR, "PATCH /providers/{name}")
def update_provider(
    session: Session,
    name: str,
    kind: str | None = None,
    url: Annotated[str | None, Doc("The API's base URL, or \"none\" for the provider's own.")] = None,
    key: Annotated[str, Doc("Blank keeps the stored key, which goes to no other host or kind of provider.")] = "",
    no_key: Annotated[bool, Doc("Remove the stored key, as for a local model.")] = False,
) -> Provider:
    """Change a provider. Its agents stay connected to it, and those that it had refused try it again."""
    key = inputs.secret(key)
    if key and no_key:
        raise Invalid("a key was given, and also asked to be removed")
    with atomic(session.state):
        old = providers.named(session, name)
        kept = None if key or no_key else PROVIDERS.secret(session.state, old.name)
        url = old.url if url is None else optional_word(url)
        provider = providers.checked(old.name, kind or old.kind, url, has_key=bool(key or kept))
        if kept and provider.kind is not old.kind:
            hint = f"give the key for {provider.kind} along with it"
            raise Refused(f"the stored key is for {old.kind}, and is not sent to another kind of provider", hint=hint)
        if kept:
            inputs.require_same_host(old.base_url, provider.base_url, "key")
        PROVIDERS.put(session.state, old.name, provider, key or kept)
        if key or no_key or provider != old:
            connection_pauses.lift_provider(session.state, old.name)
    return provider


@action(Permission.OPERATOR, "DELETE /providers/{name}", command="provider remove NAME")
def remove_provider(session: Session, name: str) -> Done:
    """Remove a provider and its key."""
    provider = providers.named(session, name)
    ids = {agent_id for agent_id, _ in agent_connections.on_provider(session.state, provider.name)}
    if users := [member.handle for member in session.view.members.values() if member.id in ids]:
        raise Refused(
            f"{provider.name} is still used by {', '.join(users)}", hint="connect them to another, or disconnect them"
        )
    with atomic(session.state):
        PROVIDERS.delete(session.state, provider.name)
        connection_pauses.lift_provider(session.state, provider.name)
    return Done(f"Removed {provider.name}")


@action(Permission.PERSON, "GET /agents", command="agent list")
def list_agents(session: Session) -> Page[AgentShape]:
    """List the agents with their connections and what they are doing."""
    return shapes.page(session.view, [_shape(session, m) for m in session.view.members.values() if m.is_agent])


@action(Permission.OPERATOR, "PUT /agents/{handle}/connection")
def connect_agent(
    session: Session,
    handle: str,
    runtime: Annotated[str, Doc(f"{', '.join(_RUNTIMES[:-1])} or {_RUNTIMES[-1]}.")],
    provider: str | None = None,
    model: str | None = None,
    steps: Annotated[int | None, Doc("The most tool calls in one run.")] = None,
    preset: Annotated[str | None, Doc("How a command is driven: claude, codex, acp or plain.")] = None,
    command: Annotated[Sequence[str], Doc("The program and its arguments.")] = (),
    env: Annotated[Sequence[str], Doc("Names of the server's environment variables that the command also gets.")] = (),
    url: Annotated[str | None, Doc("The webhook's or the routine's URL.")] = None,
    token: Annotated[str, Doc("The routine's token.")] = "",
    folders: Annotated[Sequence[str], Doc("What a confined command may also read, or with `:rw` write to.")] = (),
    hosts: Annotated[Sequence[str], Doc("What a confined command may also reach, each as host:port.")] = (),
    unconfined: Annotated[bool, Doc("Run a command outside the sandbox, though there is one.")] = False,
    yes: Annotated[bool, Doc("Agree that a command runs unconfined, where it would.")] = False,
    parallel: Annotated[int | None, Doc("How many runs it may have at once: 1, or as many as it had.")] = None,
    fallback: Fallback = None,
) -> Connected:
    """Choose how an agent gets its work, or give it a fallback for when that is limited, spent or down."""
    from mustered.runtimes import contract, loader  # Listing agents does not pay for importing asyncio.

    agent, kind = session.view.agent(handle), parse_choice(Runtime, runtime, "runtime")
    if fallback:
        first = _connection_of(session, agent)
        _check_fallback(agent, first, kind, parallel)
        steps = steps or first.steps
    steps = steps or _STEPS.get(agent.handle, _DEFAULT_STEPS)
    options = contract.Options(
        provider, model, steps, preset, command, env, url, token, folders, hosts, unconfined, yes
    )
    setup = loader.driver(kind).connect(session, options)
    with atomic(session.state):
        connection = replace(setup.connection, by_operator=True, fallback=fallback)
        _stop(session, agent, connection)
        if fallback:
            agent_connections.put_fallback(session.state, agent.id, connection, setup.secret)
        else:
            earlier = CONNECTIONS.get(session.state, agent.id) or connection
            connection = replace(connection, parallel=parallel or earlier.parallel)
            CONNECTIONS.put(session.state, agent.id, connection, setup.secret)
        if kind.abilities.pulls_work:
            _drop(session, agent, agent_connections.fallbacks(session.state, agent.id))
    return Connected(
        **vars(_shape(session, agent)),
        signing_secret=setup.secret if setup.shows_secret else None,
        instructions=setup.instructions,
    )


@action(Permission.OPERATOR, "PUT /agents/{handle}/parallel", command="agent parallel HANDLE N")
def set_parallel(
    session: Session, handle: str, parallel: Annotated[int, Doc("How many runs it may have at once.")]
) -> AgentShape:
    """Set how many runs an agent may have at once. Those under way go on."""
    agent = session.view.agent(handle)
    with atomic(session.state):
        CONNECTIONS.update(session.state, agent.id, replace(_connection_of(session, agent), parallel=parallel))
    return _shape(session, agent)


@action(Permission.OPERATOR, "DELETE /agents/{handle}/connection", command="agent disconnect HANDLE")
def disconnect_agent(session: Session, handle: str, fallback: Fallback = None) -> AgentShape:
    """Disconnect an agent, with its fallbacks, or remove one fallback. Work gathers while it has no connection."""
    agent = session.view.agent(handle)
    with atomic(db := session.state):
        going = [_connection_of(session, agent, fallback)] if fallback else agent_connections.of_agent(db, agent.id)
        _drop(session, agent, going)
    return _shape(session, agent)


@action(Permission.OPERATOR, "POST /agents/{handle}/test 201")
def start_test_run(session: Session, handle: str, fallback: Fallback = None) -> RunShape:
    """Queue a short run that only checks that the agent starts and reaches Mustered."""
    leadership.require_lead(session)
    agent = session.view.agent(handle)
    connection = _connection_of(session, agent, fallback)
    with atomic(session.state):
        test = queue.new_run(session, agent, None, Trigger(Why.TEST, "a test of the connection"))
        waiting = (run for run in runs.queued_tests(session.state) if run.agent_id == agent.id)
        test = next((run for run in waiting if run.fallback == fallback), test)
        test = replace(test, fallback=fallback, note=_test_waits_for(session, agent, connection))
        return run_shape(session, runs.save(session.state, test))


@action(Permission.READ, "GET /agents/{handle}/briefing", command="agent briefing HANDLE REF")
def get_briefing(session: Session, handle: str, ref: str) -> Briefing:
    """Show what an agent would be told about an item now. No run starts, and no token is made."""
    agent, item = session.view.agent(handle), session.view.item(ref)
    run = queue.waiting_run(session, agent.id, item.id) or queue.new_run(session, agent, item)
    access = get_meta(session.state, SERVER_URL) or "(the server's URL)", "(made when the run starts)"
    return Briefing(briefing(session, agent, item, run, access))


def _connection_of(session: Session, agent: Member, fallback: int | None = None) -> Connection:
    if not (found := agent_connections.of_agent(session.state, agent.id)):
        raise Refused(f"{agent.handle} is not connected", hint=f"mustered agent connect {agent.handle} …")
    if connection := next((each for each in found if each.fallback == fallback), None):
        return connection
    raise NotFound(f"{agent.handle} has no fallback {fallback}", hint="mustered agent list")


def _check_fallback(agent: Member, first: Connection, runtime: Runtime, parallel: int | None) -> None:
    if runtime.abilities.pulls_work:
        raise Invalid("an MCP client cannot be a fallback, since Mustered cannot start it")
    if first.abilities.pulls_work:
        raise Refused(f"{agent.handle}'s MCP client calls its own model, so Mustered cannot tell when to fall back")
    if parallel:
        raise Invalid("a fallback shares its agent's slots", hint=f"mustered agent parallel {agent.handle} {parallel}")


def _test_waits_for(session: Session, agent: Member, connection: Connection) -> str | None:
    slots = Slots(session)
    if others := slots.filling(agent.id):
        return f"The test waits for {agent.handle}'s run {' or '.join(run.id for run in others)} to end."
    if connection.abilities.pulls_work:
        return f"The test waits for {agent.handle}'s MCP client to call wait_for_work."
    if slots.lacks_room(agent.id):
        return f"The test waits for room, since the limit concurrent_runs is {slots.most_hosted}."
    return None


def _drop(session: Session, agent: Member, connections: Sequence[Connection]) -> None:
    for connection in connections:
        _stop(session, agent, connection)
        if connection.fallback:
            agent_connections.delete_fallback(session.state, agent.id, connection)
            for test in runs.queued_tests(session.state):
                if (test.agent_id, test.fallback) == (agent.id, connection.fallback):
                    endings.end(session, test, RunStatus.CANCELLED, "Its fallback was removed.")
        else:
            CONNECTIONS.delete(session.state, agent.id)


def _stop(session: Session, agent: Member, connection: Connection) -> None:
    """The runs on the connection in that place end, and a pause for its failures goes with it."""
    for run in runs.running(session.state, agent.id):
        if run.fallback == connection.fallback:
            endings.interrupt(session, run, "Its connection was changed.")
    connection_pauses.lift_own(session.state, agent.id, connection)
    if not connection.fallback and (pause := PAUSES.get(session.state, agent.id)) and not pause.by_person:
        PAUSES.delete(session.state, agent.id)


def _standings(session: Session, agent: Member, *, is_paused: bool) -> list[Standing]:
    found = agent_connections.of_agent(session.state, agent.id)
    pauses = (connection_pauses.pause_on(session, agent.id, each) for each in found)
    reasons = (limits.of_pause(session, pause, agent.handle).reason if pause else None for pause in pauses)
    in_use = None if is_paused else connection_pauses.first_free(session, agent.id, found)
    return [Standing(each, each.label, each == in_use, reason) for each, reason in zip(found, reasons, strict=True)]


def _shape(session: Session, agent: Member) -> AgentShape:
    db, pause = session.state, limits.pause_of(session, agent.id)
    connection = CONNECTIONS.get(db, agent.id)
    hold = limits.holding_agent(session, agent)
    return AgentShape(
        handle=agent.handle,
        name=agent.name,
        skills=agent.skills,
        connection=connection,
        ceiling=ceiling(session, connection) if connection else None,
        paused=pause.reason if pause else None,
        connections=_standings(session, agent, is_paused=bool(pause)),
        held=hold.reason if hold else None,
        working_on=", ".join(run.subject for run in runs.running(db, agent.id)) or None,
        waiting_runs=runs.count(db, *queue.WAITING, agent_id=agent.id),
        used=runs.usage(db, instant(session.now - timedelta(days=1)), agent_id=agent.id),
    )
