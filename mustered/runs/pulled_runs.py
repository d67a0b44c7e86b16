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
from mustered.model.runs import ANY_RUN, NO_RUN_HINT, REPLY_CHARS, Run, RunStatus
from mustered.model.runtimes import Runtime
from mustered.registry.action import Action, Doc, action
from mustered.rules.permissions import Permission
from mustered.runs import endings, queue, start, steering
from mustered.runs.briefing import briefing
from mustered.runs.run_actions import RunShape, run_shape
from mustered.runs.slots import Slots
from mustered.store.disk.sqlite import atomic, get_meta
from mustered.store.index.summaries import summary
from mustered.store.session import Caller, Session
from mustered.store.state import credentials, runs
from mustered.store.state.records import CONNECTIONS
from mustered.tracker.sync import leadership

WAIT_SECONDS = 25
LONGEST_WAIT_SECONDS = 50
_ONE_OF_SEVERAL = """

## This run

You may have other runs at the same time. Give each tool call `in_run: "{id}"`, \
or use this run's token in place of your key.
"""


@frozen
class Work:
    run: RunShape | None = None
    item: ItemShape | None = None
    briefing: str | None = None
    token: str | None = None
    """For an agent with several slots. A call that carries it in place of the key belongs to this run."""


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
    db, me, caller = context.state, context.actor, context.caller
    leadership.require_lead(context)
    if _is_idle(context):
        return Work()
    with atomic(db):
        run = _lease(context, session)
    if run is None:
        return Work()
    item = queue.item_of(context, run)
    text, token = briefing(context, me, item, run) + steering.for_the_briefing(context, run), None
    if runs.parallel(db, me.id) > 1:
        text += _ONE_OF_SEVERAL.format(id=run.id)
        if not caller.is_local:
            token = credentials.issue_for_run(db, me, run, context.now, caller.credential_id or "")
    return Work(run_shape(context, run), summary(context.view, item) if item else None, text, token)


def acting_in(session: Session, run_id: str) -> Caller:
    """The caller, as the token of a run that it has pulled would make it. An MCP client cannot change its key."""
    run = runs.get(session.state, run_id)
    if not (run and run.agent_id == session.actor.id and run.abilities.pulls_work):
        raise Invalid(f"“{run_id}” is not a run of yours", hint="give the id that wait_for_work returned")
    credentials.check_run(session.state, run.id, session.now)
    return replace(session.caller, run_id=run.id)


def prospects(session: Session) -> Prospects:
    db, view = session.state, session.view
    with_runs = runs.agent_ids(db, RunStatus.QUEUED, RunStatus.RUNNING)
    return Prospects(with_runs, (view.members, leadership.other_leader(session), CONNECTIONS.version(db)))


@action(Permission.AGENT, "POST /work/end", tool=True)
def end_run(session: Session, reply: Annotated[str, Doc("What you did.")] = "") -> RunShape:
    """End your current run, where moving its item has not."""
    if len(reply) > REPLY_CHARS:
        raise Invalid(f"a reply is at most {REPLY_CHARS} characters long", hint="put the detail in a comment")
    steering.check_ending(session, latest_run(session))
    return finish_run(session, reply)


def finish_run(session: Session, reply: str = "") -> RunShape:
    with atomic(db := session.state):
        run = latest_run(session)
        if not (run.errand and run.ended):  # That reply may have been graded or passed on already.
            run = runs.save(db, replace(run, reply=session.mask(reply) or run.reply))
        return run_shape(session, endings.finish(session, run) if run.status is RunStatus.RUNNING else run)


def latest_run(session: Session) -> Run:
    """The caller's run, also where it has just completed, so that the call which ended it can be repeated."""
    db, me = session.state, session.actor
    run = runs.get(db, session.run_id) or runs.of_key(db, me.id, session.caller.credential_id)
    if run is None or run.status not in (RunStatus.RUNNING, RunStatus.COMPLETED):
        raise Refused(f"{me.handle} has no run under way", hint=NO_RUN_HINT)
    return run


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


def _is_idle(session: Session) -> bool:
    """Hundreds may be asking, and those with nothing to take need not queue for the state's lock."""
    db, me = session.state, session.actor
    may_pull = (
        (connection := CONNECTIONS.get(db, me.id)) and connection.abilities.pulls_work and not session.caller.run_id
    )
    return bool(may_pull) and not runs.count(db, RunStatus.QUEUED, RunStatus.RUNNING, agent_id=me.id)


def _lease(session: Session, client: str) -> Run | None:
    """Asking again gives the same run, in case the reply was lost."""
    db, me = session.state, session.actor
    connection = CONNECTIONS.get(db, me.id)
    if connection is None:
        CONNECTIONS.put(db, me.id, Connection(Runtime.MCP))
    elif not connection.abilities.pulls_work:
        hint = f"to pull work instead, an operator runs: mustered agent connect {me.handle} mcp"
        raise Refused(f"{me.handle} gets its work through the {connection.runtime} runtime", hint=hint)
    if session.caller.run_id:  # Otherwise a token could outlive its run and its key, by pulling the next.
        raise Refused("a run's token cannot take more work", hint=f"call wait_for_work with {me.handle}'s key")
    # Until the daemon has read the latest commit, a run that this ended would still look alive.
    if get_meta(db, leadership.CURSOR) != session.view.head:
        return None
    endings.expire(session)
    key_id = session.caller.credential_id
    # With several slots, each key is another client. A local one that has a name is the same after a restart.
    any_key = not runs.keys_are_clients(db, me.id) or (client and session.caller.is_local)
    for run in runs.running(db, me.id):
        if run.session == client and run.key_id == key_id:
            return run
        if run.session == client and any_key:
            return runs.save(db, replace(run, key_id=key_id))
    due = next(queue.due(session, [me.id], Slots(session)), None)
    return start.begin(session, replace(due, key_id=key_id), Runtime.MCP, client) if due else None
