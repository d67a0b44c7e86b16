"""Starting a run that is due, and making the job that its runtime is given."""

import sqlite3
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from mustered.files.paths import Kind
from mustered.machines import own_folders, run_folders
from mustered.machines.sandbox import engines
from mustered.model.connections import Connection
from mustered.model.errors import NotFound, Refused
from mustered.model.frozen import frozen
from mustered.model.items import Item
from mustered.model.members import Member
from mustered.model.runs import Failure, Run, RunFailed, RunStatus
from mustered.model.runtimes import Runtime
from mustered.model.times import instant
from mustered.registry.catalog import Catalog
from mustered.rules.routing import wanted_skill
from mustered.rules.run_roles import moment_of
from mustered.runs import briefing, connection_pauses, conversations, limits, queue, steering
from mustered.runs.job import Job
from mustered.store import disk_refusals
from mustered.store.session import Caller, Session
from mustered.store.state import agent_connections, credentials, runs
from mustered.store.state.records import PROVIDERS
from mustered.tracker import shapes
from mustered.tracker.items import attachments

_MOST_IMAGES = 5


@frozen
class Addresses:
    local: str
    public: str


def begin(session: Session, run: Run, runtime: Runtime, client: str | None = None) -> Run:
    """Every run starts here, in a transaction on the state."""
    expires = session.now + timedelta(minutes=limits.limits(session).run_minutes)
    queue.HURRIED.delete(session.state, run.id)
    disk_refusals.forget(session.workspace, Caller(run.agent))
    connection = connection_pauses.serving(session, run) or Connection(runtime)
    run = replace(run, runtime=runtime, model=connection.model, fallback=connection.fallback)
    run = replace(run, provider=None if connection.abilities.pulls_work else connection.source)
    own_folders.assign(session, run)
    started = replace(run, status=RunStatus.RUNNING, session=client, briefed_from=session.view.head)
    return runs.save(session.state, replace(started, started=instant(session.now), expires=instant(expires), note=None))


def prepare(
    session: Session, run: Run, addresses: Addresses, catalog: Catalog, set_up: str = ""
) -> Callable[[sqlite3.Connection], Job]:
    """The job still lacks its connection to the state, which belongs to the thread that runs it."""
    db, agent, item = session.state, queue.agent_of(session, run), queue.item_of(session, run)
    connection = agent_connections.of_run(db, run)
    if not (agent and connection):
        raise RunFailed(Failure.ERROR, "The agent was removed or disconnected.")
    provider = PROVIDERS.get(db, connection.provider or "")
    secret = agent_connections.secret(db, run.agent_id, connection)
    token = credentials.issue_for_run(db, agent, run, session.now)
    abilities = connection.abilities
    url = addresses.local if abilities.is_hosted else addresses.public
    # A token that the model never sees cannot end up in what it writes.
    told = "in $MUSTERED_TOKEN" if abilities.starts_a_program else token
    access = None if abilities.calls_tools_directly else (url, told)
    messages = steering.for_the_briefing(session, run)

    def to_send(text: str) -> str:
        text += messages
        return f"{text.rstrip()}\n\n## Your clone's set-up\n\n{set_up}\n" if set_up else text

    parts, folder = briefing.parts(session, agent, item, run, access), run_folders.of_run(session, run)
    earlier = None
    if item and abilities.is_hosted:
        setting = (parts.stable, connection, provider, url, *_surroundings(session, agent, item, run))
        earlier = conversations.take_up(
            session,
            run,
            setting,
            lambda last: to_send(briefing.follow_up(session, agent, item, run, last, parts.advice)),
        )
    values = {
        "catalog": catalog,
        "workspace": session.workspace,
        "run": run,
        "connection": connection,
        "provider": provider,
        "secret": secret,
        "briefing": to_send(parts.stable + parts.changing),
        "stable_chars": len(parts.stable),
        "earlier": earlier,
        "images": _images(session, item) if item and abilities.takes_images else (),
        "url": url,
        "token": token,
        "folder": folder,
        "dollars_left": limits.dollars_left(session, run),
        "mask": session.mask,
    }
    return lambda own_db: Job(db=own_db, **values)  # type: ignore[arg-type]


def _surroundings(session: Session, agent: Member, item: Item, run: Run) -> tuple[object, ...]:
    """A conversation is not resumed once any of these has changed."""
    view = session.view
    playbook = view.content(Kind.SKILL, wanted_skill(view, item) or "")
    has_files = run.abilities.has_own_shell or run_folders.has_files(session, run)
    place = (run.worker, run_folders.of_run(session, run), engines.choices(session.state)) if has_files else None
    return moment_of(view, agent, item), item.parent, playbook, place


def _images(session: Session, item: Item) -> tuple[str, ...]:
    found: list[str] = []
    for path in filter(attachments.image_type, reversed(shapes.attachments_of(session.view, item))):
        if len(found) < _MOST_IMAGES:
            with suppress(NotFound, Refused):  # It is a link, or too large.
                read = attachments.read_attachment(session, path)
                found.insert(0, f"data:{read.image_type};base64,{read.image}")
    return tuple(found)
