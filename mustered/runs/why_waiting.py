"""Why an item is not moving: the board's reasons, and the queue's."""

from collections.abc import Callable, Sequence
from datetime import datetime

from mustered.machines import worker_roster
from mustered.model import ranges
from mustered.model.frozen import frozen
from mustered.model.items import Item, ItemType, State
from mustered.model.members import Member
from mustered.model.runs import Run, RunStatus
from mustered.model.times import instant
from mustered.model.words import counted
from mustered.registry.action import action
from mustered.rules.permissions import Permission
from mustered.rules.readiness import Reason, explain, obstacles, state
from mustered.runs import connection_pauses, limits, merge_waits, provider_waits, queue
from mustered.runs.slots import SLOTS_OFFERED, Slots, more_room
from mustered.store.disk.sqlite import get_meta
from mustered.store.session import Session
from mustered.store.state import approvals, chat_threads, runs
from mustered.store.state.repositories import MISSING
from mustered.tracker.sync import leadership


@frozen
class Explanation:
    ref: str
    title: str
    state: State
    reasons: Sequence[Reason]


@frozen
class Wait:
    """What a run waits for, until when, and what would move it."""

    text: str
    fix: str | None
    page: str | None
    """Where in the web app it is mended."""
    until: str | None = None
    brake: str | None = None
    """For a card: the pause, the cap or the provider's trouble. Starting the run by hand gets past none of those."""


@action(Permission.READ, "GET /items/{ref}/why", tool=True)
def why(session: Session, ref: str) -> Explanation:
    """Say why an item is not moving, and what would move it."""
    view, item = session.view, session.view.item(ref)
    reasons = explain(view, item)
    holder = view.members.get(item.assignee or "")
    is_at_work = runs.count(session.state, RunStatus.RUNNING, item_id=item.id)
    if item.is_open and not is_at_work and (merge := merge_waits.reason(session, item)):
        reasons.append(merge)
    elif holder and item.is_open and not obstacles(view, item):
        if holder.is_agent and (reason := _in_the_queue(session, holder, item)):
            reasons.append(reason)
        elif holder.is_agent and not reasons:
            text = f"it is with {holder.handle}, and nothing has changed since its last run"
            reasons.append(Reason(text, f"mustered run start {item.ref}"))
        elif not reasons:
            does = "answers it in a comment" if item.type is ItemType.QUESTION else "works on it and moves it on"
            reasons.append(Reason(f"it is with {holder.handle}, and nothing is in the way", f"{holder.handle} {does}"))
    missing = MISSING.get(session.state, item.board) if item.is_open else None
    if missing and all(reason.fix != missing.fix for reason in reasons):
        reasons.append(Reason(missing.text, missing.fix, "/settings/repositories"))
    return Explanation(item.ref, item.marked_title, state(view, item), reasons)


def _in_the_queue(session: Session, agent: Member, item: Item) -> Reason | None:
    if leader := leadership.other_leader(session):
        return Reason(f"it is with {agent.handle}, whose runs are on the installation {leader}", "ask there")
    for current in runs.find(session.state, RunStatus.RUNNING, agent_id=agent.id, item_id=item.id):
        for call in (call for call in approvals.pending(session.state) if call.run_id == current.id):
            return Reason(
                f"its run waits for a person to allow {call.tool}", f"mustered approval allow {call.id}", "/inbox"
            )
        if wait := _for_its_provider(session, current):
            return Reason(wait.text, wait.fix, wait.page)
        return Reason(f"a run is under way: {agent.handle} is working on it", f"mustered run watch {current.id}")
    if run := queue.waiting_run(session, agent.id, item.id):
        return _waiting(session, run, Slots(session))
    if get_meta(session.state, leadership.CURSOR) != session.view.head:
        return Reason(f"it is with {agent.handle}, and no server has seen the latest change", "mustered serve")
    return None


def of_run(session: Session, run: Run, slots: Slots) -> Wait | None:
    if run.ended or (run.is_test and not run.started):  # A test's note says what it waits for.
        return None
    if wait := for_a_brake(session, run):
        return wait
    if run.started:
        return None
    item = queue.item_of(session, run)
    on_the_board = next(iter(obstacles(session.view, item)), None) if item else None
    if item and not on_the_board and merge_waits.holds_review(session, run):
        on_the_board = merge_waits.reason(session, item)
    reason = on_the_board or _waiting(session, run, slots)
    return Wait(reason.text, reason.fix, reason.page, run.not_before if run.not_before > instant(session.now) else None)


def for_a_brake(session: Session, run: Run) -> Wait | None:
    if run.status is RunStatus.RUNNING:
        return _for_its_provider(session, run)
    if run.status is RunStatus.QUEUED and (hold := limits.holding(session, run)):
        brake = f"{hold.brief} until {limits.clock_time(session, hold.until)}" if hold.until else hold.brief
        return Wait(f"its run is held: {hold.text}", hold.fix, hold.page, hold.until, brake)
    return None


def under_way(session: Session, is_meant: Callable[[Run], bool]) -> Wait | None:
    """That of the first such run which waits for its provider."""
    meant = filter(is_meant, runs.find(session.state, RunStatus.RUNNING))
    return next(filter(None, (_for_its_provider(session, run) for run in meant)), None)


def _for_its_provider(session: Session, run: Run) -> Wait | None:
    if not (wait := provider_waits.of(session, run)):
        return None
    if wait.until:
        fix = f"it goes on by itself; to have it fall back: mustered agent connect {run.agent} … --fallback N"
        brake = f"waiting for {run.provider} until {limits.clock_time(session, wait.until)}"
    else:
        fix = f"it may only be slow; to end the run: mustered run cancel {run.id}"
        brake = f"no answer from {run.provider} yet"
    return Wait(wait.text, fix, f"/agents/{run.agent}/fallbacks", wait.until, brake)


def lacks_only_a_slot(session: Session, run: Run, slots: Slots) -> Reason | None:
    """The reason, for a run that would start now if one more could."""
    if run.status is not RunStatus.QUEUED or not (reason := _for_a_slot(session, run, slots)):
        return None
    items = session.view.matching(run.item_id)
    is_ready = not (any(obstacles(session.view, item) for item in items) or merge_waits.holds_review(session, run))
    return reason if is_ready and _waiting(session, run, slots) == reason else None


def _for_a_slot(session: Session, run: Run, slots: Slots) -> Reason | None:
    if others := slots.filling(run.agent_id):
        busy = ", ".join(dict.fromkeys(other.ref or "another run" for other in others))
        has = slots.parallel(run.agent_id)
        which = busy if len(others) == 1 else f"one of {busy}"
        text = f"its run waits for {run.agent} to finish {which}, since {run.agent} has {counted(has, 'slot')}"
        wanted = len(others) + runs.count(session.state, RunStatus.QUEUED, agent_id=run.agent_id)
        more = min(wanted, max(2 * has, SLOTS_OFFERED), ranges.ARGUMENTS["parallel"].most)
        fix = f"mustered agent parallel {run.agent} {more}" if more > has else f"mustered run watch {others[0].id}"
        return Reason(text, fix, f"/agents/{run.agent}#parallel")
    if slots.lacks_room(run.agent_id):
        text = f"its run waits for a free slot, since the limit concurrent_runs is {slots.most_hosted}"
        return more_room(session, text, slots.most_hosted + 1)
    return None


def _waiting(session: Session, run: Run, slots: Slots) -> Reason:
    start = f"mustered run start {run.ref or '--held'}"
    if run.status is RunStatus.HELD:
        return Reason(f"its run waits for a person: {run.note}", start)
    if brake := for_a_brake(session, run):
        return Reason(brake.text, brake.fix, brake.page)
    connection = connection_pauses.serving(session, run)
    if (seconds := (datetime.fromisoformat(run.not_before) - session.now).total_seconds()) > 0:
        left = "under a minute" if seconds < 60 else f"about {round(seconds / 60)} min"
        if (last := runs.get(session.state, run.resumes)) and last.note and not chat_threads.is_private(last):
            text = f"the wait after a failed run has {left} to go. The last run ended with: {last.note}"
            return Reason(text, start if run.ref else None, f"/runs/{last.id}")
        return Reason(f"the quiet period has {left} to go, and then {run.agent} wakes", start)
    if other := queue.waits_for(session, run) or slots.on_same_work(run):
        return Reason(f"its run waits for {other.agent} to finish {other.ref}", f"mustered run watch {other.id}")
    if connection and (reason := _for_a_slot(session, run, slots)):
        return reason
    if connection is None:
        fix = f"mustered agent connect {run.agent} …, or give an MCP client a key from: mustered key create {run.agent}"
        return Reason(f"its run is ready, and {run.agent} is not connected", fix, f"/agents/{run.agent}")
    if connection.abilities.pulls_work:
        return Reason(f"its run is ready, and {run.agent} has not asked for work", "have its client call wait_for_work")
    if leadership.is_dispatching(session.workspace):
        if connection.abilities.is_hosted and (cause := worker_roster.obstacle(session)):
            return Reason(f"its run is ready, and {cause}", "mustered workers", "/settings/workers")
        return Reason("its run is next, as soon as there is room for one more", "mustered run list")
    return Reason("its run is ready, and no server is running to start it", "mustered serve")
