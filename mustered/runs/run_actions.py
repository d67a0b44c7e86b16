"""The actions by which people see and steer runs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

from mustered.model.connections import Pause
from mustered.model.errors import Forbidden, Invalid, NotFound, Refused
from mustered.model.frozen import frozen
from mustered.model.items import Item
from mustered.model.journals import Grade, Verdict
from mustered.model.runs import Run, RunStatus, Trigger, Why
from mustered.model.runtimes import Runtime
from mustered.model.times import instant
from mustered.registry.action import Doc, action
from mustered.rules.permissions import Permission
from mustered.rules.readiness import stopped_by
from mustered.rules.wakeups import can_wake
from mustered.runs import connection_pauses, endings, limits, queue, stops, why_waiting
from mustered.runs.slots import Slots
from mustered.runs.why_waiting import Wait
from mustered.store.disk.sqlite import atomic
from mustered.store.session import Session
from mustered.store.state import approvals, chat_threads, runs
from mustered.store.state.approvals import Approval, Decision
from mustered.store.state.records import CONNECTIONS, PAUSES
from mustered.store.state.runs import VERDICTS, Said, TranscriptLine
from mustered.tracker import shapes
from mustered.tracker.shapes import PAGE, Cursor, Done, Limit, Page
from mustered.tracker.sync import leadership

Agent = Annotated[str | None, Doc("One agent; all of them, unless given.")]
RunId = Annotated[str, Doc("A run's id, or an item's reference for its latest run.")]
_TRANSCRIPT_PAGE = 500


@frozen
class RunShape:
    id: str
    agent: str
    ref: str | None
    errand: str | None
    subject: str
    """Its item or its errand, in words."""
    status: RunStatus
    runtime: Runtime | None
    """None while its agent has no connection."""
    reasons: Sequence[Trigger]
    queued: str
    not_before: str
    started: str | None
    ended: str | None
    steps: int
    tokens: int | None
    cached_tokens: int | None
    cost: float | None
    link: str | None
    reply: str | None
    note: str | None
    provider: str | None
    """What served it: a provider, a program or a remote runtime."""
    model: str | None
    fallback: int | None
    """The number of the fallback that served it. None for its agent's first connection."""
    waits: Wait | None


@frozen
class UnseenShape:
    author: str
    did: str
    """As “commented on WEB-12”."""
    text: str


@frozen
class RunDetail(RunShape):
    briefed_from: str | None
    reached: str | None
    checks: Sequence[Grade]
    transcript: Sequence[TranscriptLine]
    unseen: Sequence[UnseenShape]
    """What its model has yet to get. Once it has, that is a line of the kind `steering` in the transcript."""
    takes_messages: bool


@frozen
class ApprovalShape:
    id: str
    run: str
    agent: str
    ref: str | None
    subject: str
    """Its run's item or errand, such as a routine, in words."""
    tool: str
    arguments: str
    asked: str


def run_shape(session: Session, run: Run, slots: Slots | None = None) -> RunShape:
    """Only with `slots` does it say what the run waits for, which costs several queries."""
    item, connection = queue.item_of(session, run), CONNECTIONS.get(session.state, run.agent_id)
    shown = {name: getattr(run, name) for name in RunShape.__dataclass_fields__ if name != "waits"}
    shown.update(waits=why_waiting.of_run(session, run, slots) if slots else None)
    shown.update(ref=item.ref if item else run.ref or None, runtime=run.runtime or (connection and connection.runtime))
    shown.update(errand=run.errand or None, subject=shown["ref"] or run.subject)
    if not chat_threads.may_read(session.state, session.me, run):
        shown.update(reply=None, note=None, link=None)
    return RunShape(**shown)


@action(Permission.READ, "GET /runs", command="run list [REF]")
def list_runs(
    session: Session,
    ref: str | None = None,
    agent: Annotated[str | None, Doc("Only this agent's.", metavar="HANDLE")] = None,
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
    slots = Slots(session)
    return shapes.page(view, [run_shape(session, run, slots) for run in found], total, offset)


@action(Permission.PERSON, "GET /runs/{id}")
def get_run(
    session: Session,
    id: RunId,
    after: Annotated[int, Doc(f"Up to {_TRANSCRIPT_PAGE} transcript lines that follow this number.")] = 0,
) -> RunDetail:
    """Get a run with its transcript, which grows while it runs."""
    shapes.offset_of(None, after)
    run = readable(session, id)
    return detail(session, run, runs.transcript(session.state, run.id, after, _TRANSCRIPT_PAGE))


def readable(session: Session, typed: str) -> Run:
    run = named(session, typed, to_read=True)
    if not chat_threads.may_read(session.state, session.me, run):
        raise Forbidden("this run belongs to someone else's chat, which only they can read")
    return run


def detail(session: Session, run: Run, lines: Sequence[TranscriptLine] = ()) -> RunDetail:
    checks = (VERDICTS.get(session.state, run.id) or Verdict()).checks
    return RunDetail(
        **vars(run_shape(session, run, Slots(session))),
        briefed_from=run.briefed_from,
        reached=run.reached,
        checks=checks,
        transcript=lines,
        unseen=_unseen(session, run),
        takes_messages=run.takes_messages,
    )


def _unseen(session: Session, run: Run) -> list[UnseenShape]:
    if not run.takes_messages:
        return []
    from mustered.tracker import unseen_words  # Reading history is slow to import.

    return [UnseenShape(w.author, w.did, session.mask(w.text)) for w in unseen_words.unseen(session, run)]


@action(Permission.PERSON, "POST /runs", command="run start [REF]")
def start_run(
    session: Session,
    ref: Annotated[str | None, Doc("The item whose agent starts now.")] = None,
    held: Annotated[bool, Doc("Release every run that waits for a person.")] = False,
) -> Page[RunShape]:
    """Start an item's agent now, also in the quiet period or after a stop. It says if a pause or a cap holds it."""
    leadership.require_lead(session)
    if not (ref or held):
        raise Invalid("say which item to start", hint="give a reference, or --held")

    def start(current: Session) -> list[Run]:
        with atomic(current.state):
            waiting = runs.find(current.state, RunStatus.HELD) if held else []
            if ref:
                item = current.view.item(ref)
                waiting += runs.find(current.state, *queue.WAITING, item_id=item.id) or [_new_run(current, item)]
            return [queue.hurry(current, run) for run in waiting]

    if ref and stopped_by(item := session.view.item(ref)):
        _new_run(session, replace(item, hold=None))  # Where no agent could start, it stays stopped.
        started = stops.lift(session, item, start)
    else:
        started = start(session)
    return shapes.page(session.view, [_as_started(session, run) for run in started])


@action(Permission.ADMIN, "DELETE /runs/{id}")
def cancel_run(session: Session, id: str) -> RunShape:
    """End a run, its processes and its token. Its item stays stopped until a person starts it again."""

    def unended() -> Run:
        if (run := named(session, id)).ended:
            raise Refused(f"the run {run.id} has ended already", hint="mustered run list")
        return run

    return run_shape(session, stops.stop(session, unended))


@action(Permission.PERSON, "POST /pause", command="pause [HANDLE]")
def pause(session: Session, agent: Agent = None) -> Done:
    """Stop runs now and start no more. Their work is kept. This is refused anywhere but on the leader."""
    leadership.require_lead(session)
    member = session.view.agent(agent) if agent else None
    who = member.handle if member else "all agents"
    with atomic(session.state):
        PAUSES.put(
            session.state,
            member.id if member else limits.EVERYONE,
            Pause(f"{session.actor.handle} paused {who}", by_person=True),
        )
        for run in runs.find(session.state, RunStatus.RUNNING):
            if member is None or run.agent_id == member.id:
                endings.halt(session, run, f"{session.actor.handle} paused it.")
    leadership.confirm_lead(session, f"paused {who}")
    return Done(f"Paused {who}")


@action(Permission.ADMIN, "POST /resume", command="resume [HANDLE]")
def resume(session: Session, agent: Agent = None) -> Done:
    """Lift pauses, whoever or whatever set them."""
    leadership.require_lead(session)
    member = session.view.agent(agent) if agent else None
    with atomic(db := session.state):
        for key in [member.id] if member else PAUSES.all(db):
            PAUSES.delete(db, key)
        if member:
            connection_pauses.lift(db, member.id)
        if member and (still := limits.pause_of(session, member.id)):
            raise Refused(f"{member.handle} is held by more than its own pause: {still.reason}", hint="mustered resume")
    who = member.handle if member else "all agents"
    leadership.confirm_lead(session, f"resumed {who}")
    agents = [member] if member else [each for each in session.view.members.values() if each.is_agent]
    if hold := next(filter(None, (limits.holding_agent(session, each) for each in agents)), None):
        return Done(f"Resumed {who}, but {hold.text}")
    if wait := why_waiting.under_way(session, lambda run: not member or run.agent_id == member.id):
        return Done(f"Resumed {who}, but {wait.text}")
    return Done(f"Resumed {who}")


@action(Permission.PERSON, "GET /approvals", command="approval list")
def list_approvals(session: Session) -> Page[ApprovalShape]:
    """List the tool calls that wait for a person, with their whole arguments."""
    found = []
    for approval in pending_approvals(session):
        run = run_shape(session, named(session, approval.run_id))
        arguments = session.mask(approval.arguments)
        found.append(
            ApprovalShape(
                approval.id, run.id, run.agent, run.ref, run.subject, approval.tool, arguments, approval.asked
            )
        )
    return shapes.page(session.view, found)


@action(Permission.PERSON, "POST /approvals/{id}")
def decide_approval(session: Session, id: str, allow: bool) -> Done:
    """Allow or deny one tool call."""
    db, me = session.state, session.actor.handle
    with atomic(db):
        approval = next((approval for approval in pending_approvals(session) if approval.id == id), None)
        if approval is None:
            raise NotFound(f"no call “{id}” is waiting", hint="mustered approval list")
        decision = Decision.ALLOWED if allow else Decision.DENIED
        approvals.save(db, replace(approval, decision=decision, decided_by=me))
        runs.record(
            db, approval.run_id, instant(session.now), Said.NOTE, f"{me} {decision} the call to {approval.tool}."
        )
    return Done(f"{decision.capitalize()} {approval.tool}")


def pending_approvals(session: Session) -> list[Approval]:
    """A call that is made in a chat waits for that chat's people."""
    db = session.state
    return [
        call for call in approvals.pending(db) if chat_threads.may_read(db, session.me, named(session, call.run_id))
    ]


def named(session: Session, typed: str, *, to_read: bool = False) -> Run:
    def rank(run: Run) -> tuple[bool, ...]:
        has_nothing_to_show = to_read and not (run.started or CONNECTIONS.get(session.state, run.agent_id))
        return run.status is not RunStatus.RUNNING, bool(run.ended and not run.started), has_nothing_to_show

    if "-" in typed or typed.lstrip("#").isdigit():
        found = runs.find(session.state, item_id=session.view.item(typed).id, newest=True, limit=20)
        run = min(found, key=rank, default=None)
    else:
        run = runs.get(session.state, typed)
    if run is None:
        raise NotFound(f"there is no run “{typed}” here", hint="mustered run list --all")
    return run


def _as_started(session: Session, run: Run) -> RunShape:
    wait = why_waiting.for_a_brake(session, run)
    wait = wait or why_waiting.under_way(session, lambda other: other.subject == run.subject)
    return replace(run_shape(session, run), waits=wait)


def _new_run(session: Session, item: Item) -> Run:
    agent = session.view.members.get(item.assignee or "")
    if not (agent and can_wake(session.view, agent, item)):
        raise Refused(f"no agent can start on {item.ref}", hint=f"mustered why {item.ref}")
    return queue.new_run(session, agent, item, Trigger(Why.ASSIGNED, f"{session.actor.handle} started you"))
