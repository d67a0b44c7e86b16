"""The actions by which an agent takes a run and gives it back."""

import json
from collections.abc import Iterable
from dataclasses import replace
from typing import Annotated

from mustered.files.paths import Kind
from mustered.model.connections import Connection
from mustered.model.errors import Invalid, Refused
from mustered.model.frozen import frozen
from mustered.model.items import ItemShape
from mustered.model.runs import ANY_RUN, REPLY_CHARS, Run, RunStatus
from mustered.model.runtimes import Runtime
from mustered.registry.action import Action, Doc, action
from mustered.rules.permissions import Permission
from mustered.runs import endings, queue, start
from mustered.runs.briefing import briefing
from mustered.runs.run_actions import RunShape, run_shape
from mustered.runs.slots import Slots
from mustered.store.disk.sqlite import atomic, get_meta
from mustered.store.index.summaries import summary
from mustered.store.session import Session
from mustered.store.state import runs
from mustered.store.state.records import CONNECTIONS
from mustered.tracker.sync import leadership

WAIT_SECONDS = 25
LONGEST_WAIT_SECONDS = 50


@frozen
class Work:
    run: RunShape | None = None
    item: ItemShape | None = None
    briefing: str | None = None


@frozen
class Prospects:
    """All that can change the answer of `wait_for_work` for an agent that got no run."""

    with_runs: set[str]
    """The ids of the agents that have a run queued or under way."""
    terms: object
    """Who may pull work, and where."""


@action(Permission.AGENT, "POST /work", tool=True, waits=True)
def wait_for_work(
    context: Session,
    timeout: Annotated[float, Doc(f"Seconds, at most {LONGEST_WAIT_SECONDS}.")] = WAIT_SECONDS,
    session: Annotated[str, Doc("Names this client, where one agent has several.")] = "",
) -> Work:
    """Wait for your next run, and follow its briefing. If `run` is null, call again.
    You get the same run until you move its item or call end_run."""
    leadership.require_lead(context)
    with atomic(context.state):
        run = _lease(context, session)
    if run is None:
        return Work()
    item = queue.item_of(context, run)
    text = context.mask.stored(briefing(context, context.actor, item, run))
    return Work(run_shape(context, run), summary(context.view, item) if item else None, text)


def prospects(session: Session) -> Prospects:
    db, view = session.state, session.view
    with_runs = runs.agent_ids(db, RunStatus.QUEUED, RunStatus.RUNNING)
    return Prospects(with_runs, (view.members, leadership.other_leader(session), CONNECTIONS.version(db)))


@action(Permission.AGENT, "POST /work/end", tool=True)
def end_run(session: Session, reply: Annotated[str, Doc("What you did.")] = "") -> RunShape:
    """End your current run, where moving its item has not."""
    if len(reply) > REPLY_CHARS:
        raise Invalid(f"a reply is at most {REPLY_CHARS} characters long", hint="put the detail in a comment")
    db, me = session.state, session.actor
    with atomic(db):
        run = runs.get(db, session.run_id) or runs.last_if_ended(db, me.id)
        if run is None or run.status not in (RunStatus.RUNNING, RunStatus.COMPLETED):
            raise Refused(f"{me.handle} has no run under way", hint="wait_for_work starts one")
        if not (run.errand and run.ended):  # That reply may have been graded or passed on already.
            run = runs.save(db, replace(run, reply=session.mask(reply) or run.reply))
        return run_shape(session, endings.finish(session, run) if run.status is RunStatus.RUNNING else run)


def offered_tools(session: Session, actions: Iterable[Action]) -> list[str]:
    run = session.current_run or _any_run(session)
    return [action.name for action in actions if run and action.offered and action.offered(session, run)]


def _any_run(session: Session) -> Run | None:
    """A client that pulls work may list its tools only once, before its first run. This stands for all of them."""
    me = session.actor
    if not me.is_agent or session.caller.run_id:
        return None
    routines = (json.loads(file.data) or {} for file in session.view.files(Kind.ROUTINE))
    sandboxed = any(routine.get("agent") == me.handle and routine.get("sandbox") for routine in routines)
    return replace(queue.new_run(session, me, None), errand=ANY_RUN, sandboxed=sandboxed, runtime=Runtime.MCP)


def _lease(session: Session, client: str) -> Run | None:
    """Asking again gives the same run, in case the reply was lost."""
    db, me = session.state, session.actor
    connection = CONNECTIONS.get(db, me.id)
    if connection is None:
        CONNECTIONS.put(db, me.id, Connection(Runtime.MCP))
    elif not connection.abilities.pulls_work:
        hint = f"to pull work instead, an operator runs: mustered agent connect {me.handle} mcp"
        raise Refused(f"{me.handle} gets its work through the {connection.runtime} runtime", hint=hint)
    # Until the daemon has read the latest commit, a run that this ended would still look alive.
    if get_meta(db, leadership.CURSOR) != session.view.head:
        return None
    endings.expire(session)
    if taken := next((run for run in runs.running(db, me.id) if run.session == client), None):
        return taken
    due = next(queue.due(session, [me.id], Slots(session)), None)
    return start.begin(session, due, Runtime.MCP, client) if due else None
