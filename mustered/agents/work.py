"""The actions on runs: how an agent gets work and gives it back, and how people see and steer that."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Annotated

from mustered.actions import shapes
from mustered.actions.registry import Doc, action
from mustered.actions.shapes import PAGE, Cursor, ItemShape, Limit, Page
from mustered.agents import leadership, queue
from mustered.agents.briefing import briefing
from mustered.model.errors import Invalid, NotFound, Refused
from mustered.model.items import Item, ItemType, State
from mustered.model.runs import Run, RunStatus, Trigger, Why
from mustered.rules.permissions import Permission
from mustered.rules.readiness import Reason, explain, obstacles, state
from mustered.rules.wakeups import Wakeup, can_wake
from mustered.store import runs
from mustered.store.database import atomic, get_meta
from mustered.store.session import Session

WAIT_SECONDS = 25
LONGEST_WAIT_SECONDS = 50
_REPLY_CHARS = 64_000


@dataclass(frozen=True)
class RunShape:
    id: str
    agent: str
    ref: str
    status: RunStatus
    reasons: Sequence[Trigger]
    queued: str
    not_before: str
    started: str | None
    ended: str | None
    reply: str | None


@dataclass(frozen=True)
class Work:
    run: RunShape | None = None
    item: ItemShape | None = None
    briefing: str | None = None


@dataclass(frozen=True)
class Explanation:
    ref: str
    title: str
    state: State
    reasons: Sequence[Reason]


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
        # Until the daemon has read the latest commit, a run that this ended would still look alive.
        is_current = get_meta(context.state, leadership.CURSOR) == context.view.head
        run = queue.lease(context, context.actor, session) if is_current else None
    item = run and queue.item_of(context, run)
    if not (run and item):
        return Work()
    text = briefing(context, context.actor, item, run.reasons, run)
    return Work(run_shape(context, run), shapes.summary(context.view, item), text)


@action(Permission.AGENT, "POST /work/end", tool=True)
def end_run(session: Session, reply: Annotated[str, Doc("What you did.")] = "") -> RunShape:
    """End your current run, where moving its item has not."""
    if len(reply) > _REPLY_CHARS:
        raise Invalid(f"a reply is at most {_REPLY_CHARS} characters long", hint="put the detail in a comment")
    db, me = session.state, session.actor
    with atomic(db):
        ended = runs.find(db, RunStatus.COMPLETED, agent_id=me.id, newest=True, limit=50)
        run = runs.running(db, me.id) or max(ended, key=lambda run: run.ended or "", default=None)
        if run is None:
            raise Refused(f"{me.handle} has no run", hint="wait_for_work starts one")
        if run.status is RunStatus.RUNNING:
            return run_shape(session, queue.end(session, run, RunStatus.COMPLETED, reply or None))
        return run_shape(session, runs.save(db, replace(run, reply=run.reply or reply or None)))


@action(Permission.READ, "GET /runs")
def list_runs(
    session: Session,
    agent: str | None = None,
    ref: str | None = None,
    all: Annotated[bool, Doc("Ended runs too.")] = False,
    limit: Limit = PAGE,
    cursor: Cursor = None,
) -> Page[RunShape]:
    """List the runs that are waiting or under way, newest first."""
    view, offset = session.view, shapes.offset_of(cursor, limit)
    statuses = () if all else (*queue.WAITING, RunStatus.RUNNING)
    equal = ({"agent_id": view.member(agent).id} if agent else {}) | ({"item_id": view.item(ref).id} if ref else {})
    found = runs.find(session.state, *statuses, newest=True, limit=limit, offset=offset, **equal)
    total = runs.count(session.state, *statuses, **equal)
    return shapes.page(view, [run_shape(session, run) for run in found], total, offset)


@action(Permission.PERSON, "POST /runs")
def start_run(
    session: Session,
    ref: Annotated[str | None, Doc("The item whose agent starts now.")] = None,
    held: Annotated[bool, Doc("Release the runs that a large commit left waiting for a person.")] = False,
) -> Page[RunShape]:
    """Start an item's agent now, without waiting out the quiet period."""
    leadership.require_lead(session)
    if not (ref or held):
        raise Invalid("say which item to start", hint="give a reference, or --held")
    with atomic(session.state):
        waiting = runs.find(session.state, RunStatus.HELD) if held else []
        if ref:
            item = session.view.item(ref)
            waiting += runs.find(session.state, *queue.WAITING, item_id=item.id) or [_new_run(session, item)]
        now = queue.instant(session.now)
        started = [replace(run, status=RunStatus.QUEUED, not_before=now, after_run=None) for run in waiting]
        return shapes.page(session.view, [run_shape(session, runs.save(session.state, run)) for run in started])


@action(Permission.ADMIN, "DELETE /runs/{id}")
def cancel_run(session: Session, id: str) -> RunShape:
    """End a run that is waiting or stuck."""
    with atomic(session.state):
        for run in runs.find(session.state, *queue.WAITING, RunStatus.RUNNING, id=id):
            return run_shape(session, queue.end(session, run, RunStatus.CANCELLED))
    raise NotFound(f"no run “{id}” is waiting or under way", hint="mustered run list")


@action(Permission.READ, "GET /items/{ref}/why", tool=True)
def why(session: Session, ref: str) -> Explanation:
    """Say why an item is not moving, and what would move it."""
    view, item = session.view, session.view.item(ref)
    reasons = explain(view, item)
    holder = view.members.get(item.assignee or "")
    if holder and item.is_open and not obstacles(view, item):
        if holder.is_agent:
            reasons += _queue_reasons(session, item, is_idle_expected=bool(reasons))
        elif not reasons:
            does = "answers it in a comment" if item.type is ItemType.QUESTION else "works on it and moves it on"
            fix = f"{holder.handle} {does}"
            reasons.append(Reason(f"it is with {holder.handle}, and nothing is in the way", fix))
    return Explanation(item.ref, item.title, state(view, item), reasons)


def run_shape(session: Session, run: Run) -> RunShape:
    item = queue.item_of(session, run)
    times = (run.queued, run.not_before, run.started, run.ended)
    return RunShape(run.id, run.agent, item.ref if item else run.ref, run.status, run.reasons, *times, run.reply)


def _new_run(session: Session, item: Item) -> Run:
    agent = session.view.members.get(item.assignee or "")
    if not (agent and can_wake(session.view, agent, item)):
        raise Refused(f"no agent can start on {item.ref}", hint=f"mustered why {item.ref}")
    return queue.enqueue(session, Wakeup(agent, item, Why.ASSIGNED, f"{session.actor.handle} started you"), None)


def _queue_reasons(session: Session, item: Item, *, is_idle_expected: bool) -> list[Reason]:
    db, agent, start = (session.state, session.view.member(item.assignee or ""), f"mustered run start {item.ref}")
    if leader := leadership.other_leader(session):
        return [Reason(f"it is with {agent.handle}, whose runs are on the installation {leader}", "ask there")]
    current = runs.running(db, agent.id)
    if current and current.item_id == item.id:
        return [Reason(f"a run is under way: {agent.handle} is working on it")]
    run = next(iter(runs.find(db, *queue.WAITING, agent_id=agent.id, item_id=item.id)), None)
    if run is None and get_meta(db, leadership.CURSOR) != session.view.head:
        return [Reason(f"it is with {agent.handle}, and no daemon has seen the latest commits", "mustered serve")]
    if run is None:
        return (
            []
            if is_idle_expected
            else [Reason(f"it is with {agent.handle}, and nothing has changed since its last run", start)]
        )
    if run.status is RunStatus.HELD:
        return [Reason("a commit would have woken agents on many items, so its run waits for a person", start)]
    if run.not_before > queue.instant(session.now):
        return [
            Reason(
                f"the quiet period has {_minutes(session, run.not_before)} to go, and then {agent.handle} wakes", start
            )
        ]
    if other := queue.waits_for(session, run) or current:
        return [Reason(f"its run waits for {other.agent} to finish {other.ref}", f"mustered run cancel {other.id}")]
    fix = f"connect {agent.handle} over MCP with a key from: mustered key create {agent.handle}"
    return [Reason(f"its run is ready, and {agent.handle} has not asked for work", fix)]


def _minutes(session: Session, until: str) -> str:
    seconds = (datetime.fromisoformat(until) - session.now).total_seconds()
    return "under a minute" if seconds < 60 else f"about {round(seconds / 60)} min"
