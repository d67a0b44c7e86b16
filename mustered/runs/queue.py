"""The one durable run queue, for every runtime. Each function expects a transaction on the state."""

from collections.abc import Collection, Iterable, Iterator, Set
from dataclasses import replace
from datetime import timedelta
from functools import partial

from mustered.model.boards import Stage
from mustered.model.changes import Entry, Verb
from mustered.model.items import Item
from mustered.model.members import SYSTEM, Member
from mustered.model.names import new_id
from mustered.model.routines import routine_in
from mustered.model.runs import Run, RunStatus, Trigger, Why
from mustered.model.times import instant
from mustered.rules import run_order
from mustered.rules.wakeups import Wakeup, can_wake
from mustered.runs import chains, limits, merge_waits
from mustered.runs.slots import Slots
from mustered.store.conditions import among
from mustered.store.index import routines
from mustered.store.session import Session
from mustered.store.state import chat_threads, runs
from mustered.store.state.records import CONNECTIONS, Table
from mustered.tracker.plans import clearances
from mustered.tracker.team import alerts

WAITING = (RunStatus.QUEUED, RunStatus.HELD)
_REASONS_KEPT = 50
HURRIED = Table("hurried", str)
"""By a waiting run's id, the board's commit when a person said to start it."""


def new_run(session: Session, agent: Member, item: Item | None, *reasons: Trigger) -> Run:
    now, run_id = instant(session.now), f"r{new_id(7)}"
    about = (item.id, item.ref) if item else ("", "")
    return Run(run_id, RunStatus.QUEUED, agent.id, agent.handle, *about, reasons, now, now, chain=run_id)


def send_on_errand(
    session: Session, agent: Member, errand: str, prompt: str, reason: Trigger, *, sandboxed: bool = False
) -> Run:
    """A run that is cut off is taken up by another with the same `chain`. One that fails is not tried again, but
    for a routine's that ran out of credits or subscription."""
    run = replace(new_run(session, agent, None, reason), errand=errand, prompt=prompt, sandboxed=sandboxed)
    return runs.save(session.state, run)


def enqueue(
    session: Session, wakeup: Wakeup, cause: Entry | None, *, hold: str | None = None, at_once: bool = False
) -> Run:
    """Changes to one item gather in its waiting run. A run that has started takes no more, so none is missed.

    The quiet period is for a person who may still be typing, and `at_once` says that nobody is. What Mustered itself
    has found out starts no quiet period, and cuts none short."""
    db, agent, item = session.state, wakeup.agent, wakeup.item
    waiting = waiting_run(session, agent.id, item.id)
    run = waiting or new_run(session, agent, item)
    trigger = Trigger(wakeup.why, wakeup.text, cause is not None and is_a_persons(cause), wakeup.gist)
    run = replace(run, reasons=gathered(run.reasons, (trigger,)))
    if _was_hurried_after(session, run, cause):
        return runs.save(db, run)
    HURRIED.delete(db, run.id)
    author = session.view.members.get(cause.actor.name) if cause and cause.actor.is_agent else None
    keeps_its_chain = waiting or chains.begins_one(session, wakeup)
    if cause and author:
        theirs = chains.run_behind(session, author, cause)
        chain = run.chain if keeps_its_chain else theirs.chain if theirs else author.id
        run = replace(run, chain=chain, after_run=theirs.id if theirs else None)
    elif (at_once and not trigger.by_person) or (cause and _is_a_report(cause)):
        earlier = chains.last_run_on_what_closed(session, wakeup, cause) if cause and not keeps_its_chain else None
        run = replace(run, chain=earlier.chain if earlier else run.chain)
    elif trigger.by_person or run.status is not RunStatus.HELD:
        quiet = timedelta(seconds=0 if at_once else session.view.settings.quiet_period)
        run = replace(released(run), not_before=instant(session.now + quiet))
    is_held = hold and (not waiting or waiting.status is RunStatus.HELD)
    return runs.save(db, replace(run, status=RunStatus.HELD, note=hold) if is_held else run)


def _is_a_report(entry: Entry) -> bool:
    """Mustered says why it sends a task back or closes it. Its other commits may stand for a person's edits."""
    notes = (change for change in entry.changes if change.verb is Verb.COMMENTED and change.author == SYSTEM.handle)
    return entry.actor.name == SYSTEM.handle and any(notes)


def hurry(session: Session, run: Run) -> Run:
    HURRIED.put(session.state, run.id, session.view.head)
    return runs.save(session.state, replace(released(run), not_before=instant(session.now), after_run=None))


def _was_hurried_after(session: Session, run: Run, cause: Entry | None) -> bool:
    """A person can say to start before the daemon has read the change that they want started."""
    head = HURRIED.get(session.state, run.id)
    if not (head and run.status is RunStatus.QUEUED):
        return False
    if cause is None:
        return True
    from mustered.store.git.objects import Objects

    objects = Objects(session.workspace.git_dir)
    return objects.has(head) and objects.is_ancestor(cause.commit, head)


def is_a_persons(entry: Entry) -> bool:
    return not entry.actor.is_agent and entry.actor.name != SYSTEM.handle


def keep_for_agent(session: Session, agent_id: str, item_id: str) -> None:
    """The agent has moved its item on without seeing what waits here. What a person did must still reach it."""
    run = waiting_run(session, agent_id, item_id)
    if run and (theirs := [reason for reason in run.reasons if reason.by_person or reason.why.is_addressed]):
        kept = tuple(reason if reason.why.is_addressed else replace(reason, why=Why.MISSED) for reason in theirs)
        runs.save(session.state, replace(run, reasons=gathered((), kept)))


def released(run: Run) -> Run:
    """A person is involved again, so the breaker starts counting afresh."""
    return replace(run, status=RunStatus.QUEUED, note=None, chain=new_id(8))


def waiting_run(session: Session, agent_id: str, item_id: str) -> Run | None:
    return next(iter(runs.find(session.state, *WAITING, agent_id=agent_id, item_id=item_id, errand="")), None)


def gathered(old: tuple[Trigger, ...], new: tuple[Trigger, ...]) -> tuple[Trigger, ...]:
    """The briefing lists every change from history, so only plain changes are safe to drop here."""
    reasons = tuple(dict.fromkeys((*old, *new)))
    older = tuple(reason for reason in reasons[:-_REASONS_KEPT] if reason.why is not Why.CHANGED)
    return older[-_REASONS_KEPT:] + reasons[-_REASONS_KEPT:]


def due(session: Session, agent_ids: Collection[str], slots: Slots) -> Iterator[Run]:
    """The runs of these agents that may start, in order. Each takes one of `slots`. Start it before asking for the
    next, so that it counts against the caps."""
    # No brake holds a test, since that is how a paused agent's connection gets checked.
    for test in runs.queued_tests(session.state):
        if test.agent_id in agent_ids and slots.has_one_for(test.agent_id) and not slots.on_same_work(test):
            slots.take(test)
            yield test
    free = _free(session, agent_ids, slots)
    for run in _in_order(session, free, slots):
        leaving = slots.on_same_work(run) if run.goes_first and run.agent_id in free else None
        if leaving and runs.has_ended(session.state, leaving.id):
            slots.take(run)  # The run that it replaces is still leaving, and no other may get its slot meanwhile.
            free = _free(session, free, slots)
        elif run.agent_id in free and _is_ready(session, slots, run) and not _trips_the_breaker(session, run):
            slots.take(run)
            yield run
            free = _free(session, free, slots)


def _free(session: Session, agent_ids: Iterable[str], slots: Slots) -> set[str]:
    """Those that could start a run. A long queue is not read for an agent that is busy, paused or capped."""
    now = instant(session.now)
    firsts = (
        run for each in agent_ids if slots.has_one_for(each) for run in runs.queued(session.state, [each], now, 1)
    )
    return {run.agent_id for run in firsts if not _is_held(session, limits.holding_all(session, run))}


def _is_held(session: Session, hold: limits.Hold | None) -> bool:
    """Whoever has to lift the brake is told here."""
    if hold and hold.once:
        text = f"Runs are waiting: {hold.text}. They go on as time passes, or when the limit is raised."
        alerts.alert(session, alerts.operators(session), text, once=hold.once, page="/settings/limits")
    return bool(hold)


def _in_order(session: Session, agent_ids: Set[str], slots: Slots) -> list[Run]:
    """Their queued runs whose time has come."""
    db, view = session.state, session.view
    waiting = runs.queued(db, agent_ids, instant(session.now))
    if len(waiting) < 2:
        return waiting
    weights = run_order.weights(view, view.items(among("id", (run.item_id for run in waiting))))
    latest = {agent_id: runs.last_started(db, agent_id, run_order.MOST_OVERTAKES) for agent_id in agent_ids}
    return run_order.ordered(waiting, weights, latest, session.now, partial(_is_ready, session, slots))


def _is_ready(session: Session, slots: Slots, run: Run) -> bool:
    if slots.on_same_work(run) or waits_for(session, run) or (run.item_id and not _can_start(session, run)):
        return False
    if any(clearances.waits(session, item) for item in session.view.matching(run.item_id)):
        return False  # Its file lacks the hold while someone has uncommitted edits in it.
    if is_outdated(session, run) or merge_waits.holds_review(session, run):
        return False
    return not _is_held(session, limits.holding(session, run))


def _trips_the_breaker(session: Session, run: Run) -> bool:
    if cause := limits.runaway(session, run):
        runs.save(session.state, replace(run, status=RunStatus.HELD, note=cause))
        text = f"Runs are waiting: {cause}. Look at the work, then start them."
        alerts.alert(session, people_for(session, run), text, once=f"breaker {run.chain}", item_id=run.item_id)
    return bool(cause)


def waits_for(session: Session, run: Run) -> Run | None:
    """The other agent's run that has to end first."""
    other = runs.get(session.state, run.after_run)
    return other if other and (other.status is RunStatus.RUNNING or _is_about_to_start(session, other)) else None


def put_behind(session: Session, run: Run, item: Item) -> None:
    """Have a run wait for the one that is queued on that item."""
    for first in runs.find(session.state, RunStatus.QUEUED, item_id=item.id, limit=1):
        runs.save(session.state, replace(run, after_run=first.id))


def _is_about_to_start(session: Session, run: Run) -> bool:
    """Nothing waits for an agent that is paused or not connected, or whose client may never ask for work."""
    connection = CONNECTIONS.get(session.state, run.agent_id) if run.status is RunStatus.QUEUED else None
    if connection is None or connection.abilities.pulls_work:
        return False
    return _can_start(session, run) and not limits.holding(session, run)


def item_of(session: Session, run: Run) -> Item | None:
    return next(iter(session.view.matching(run.item_id)), None)


def agent_of(session: Session, run: Run) -> Member | None:
    return next((m for m in session.view.members.values() if m.id == run.agent_id and m.is_agent), None)


def people_for(session: Session, run: Run) -> list[Member]:
    if chat_threads.is_private(run):
        return [member for member in session.view.members.values() if chat_threads.may_read(session.state, member, run)]
    if name := routine_in(run.errand):
        return watchers(session, name)
    item = item_of(session, run)
    return alerts.board_creator(session, item) if item else alerts.operators(session)


def watchers(session: Session, routine_name: str) -> list[Member]:
    """The people whom a routine notifies; the operators, where it names none."""
    routine = routines.defined(session.view, routine_name).get(routine_name)
    named = (session.view.members.get(handle) for handle in (routine.notify if routine else ()))
    return [member for member in named if member and not member.is_agent] or alerts.operators(session)


def is_wanted(session: Session, run: Run) -> bool:
    """Whatever makes an item call for its own agent again is itself a wake-up. Nothing would repeat a mention."""
    if not (agent_of(session, run) and (not run.item_id or item_of(session, run))):
        return False
    return not run.item_id or _is_addressed(run) or _can_start(session, run)


def is_outdated(session: Session, run: Run) -> bool:
    """Its routine or its agent's connection has changed under it. The follow-up will pass it on or end it."""
    name = routine_in(run.errand) if run.round else None
    routine = routines.defined(session.view, name).get(name) if name else None
    if routine and (routine.agent, routine.sandbox) == (run.agent, run.sandboxed):
        return bool(run.sandboxed and outside_sandbox(session, run.agent_id))
    return bool(name)


def outside_sandbox(session: Session, agent_id: str) -> str | None:
    """Why the agent's work would not be done in the sandbox."""
    connection = CONNECTIONS.get(session.state, agent_id)
    if connection and connection.is_unconfined:
        return "its agent's command runs outside it"
    if connection and connection.abilities.pulls_work and not connection.by_operator:
        return "no operator has connected its agent"
    return None


def _is_addressed(run: Run) -> bool:
    return any(reason.why.is_addressed for reason in run.reasons)


def _can_start(session: Session, run: Run) -> bool:
    item, agent = item_of(session, run), agent_of(session, run)
    return bool(item and agent and can_wake(session.view, agent, item, mentioned=_is_addressed(run)))


def was_taken_away(session: Session, run: Run) -> bool:
    item = item_of(session, run)
    if item is None or all(reason.why.is_addressed for reason in run.reasons):
        return item is None
    return item.assignee != run.agent or item.stage in (Stage.DONE, Stage.BACKLOG)
