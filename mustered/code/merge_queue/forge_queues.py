"""Pull requests that passed the board's checks, and now wait in their forge's own merge queue.

Each keeps its landing until it has merged or left that queue. All that use the network expect the mirror to be held."""

from contextlib import suppress
from dataclasses import replace

from mustered.code.merge_queue import approvals
from mustered.code.mirrors.mirror import MergeConflict, Mirror
from mustered.code.pulls import repository_events, repository_refresh
from mustered.code.repository_watch import LOOKED
from mustered.model.code import Outcome, Pull
from mustered.model.errors import Conflict, Forbidden, MusteredError, NotFound, Refused
from mustered.model.forges import QueueRemoval, QueueStatus, RemovalKind
from mustered.model.members import SYSTEM
from mustered.model.merge_queue import Approval, Cause, Handover, Landing, Step
from mustered.model.times import stamp
from mustered.runs import merge_waits
from mustered.store.disk.sqlite import atomic
from mustered.store.state.merge_queue import APPROVALS, LANDINGS

_BEHIND = "behind"
"""The code of a cause that ends when a pull request leaves the forge's queue."""


def required_for(mirror: Mirror, pull: Pull) -> QueueStatus | None:
    """It is asked before each merge, since a credential that may bypass the queue would not be refused."""
    try:
        status = mirror.forge.queue_status(pull.number)
    except Refused:  # As by a server that is too old to have queues.
        return None
    return status if status and status.is_required else None


def hand_over(mirror: Mirror, landing: Landing, status: QueueStatus) -> None:
    """It is saved first, so that nothing waits on the forge that Mustered does not know of."""
    session, approval = mirror.session, landing.parts[0].approval
    place = max((each.handover.place for each in waiting(mirror, approval.branch) if each.handover), default=0) + 1
    landing = replace(landing, handover=Handover(place, status.removal.id if status.removal else None))
    with atomic(session.state):
        LANDINGS.put(session.state, landing.key, landing)
        approvals.set_step(session, approval, Step.HANDED_OVER, Cause(f"it waits in {mirror.forge.name}'s merge queue"))
    if not status.is_queued:
        mirror.forge.enqueue(status, approval.head)
    _note_asked(mirror, landing)
    approvals.stop_awaiting(session, approval)


def waiting(mirror: Mirror, branch: str) -> list[Landing]:
    """In the order in which they went in."""
    lane, found = (mirror.repository.id, branch), LANDINGS.all(mirror.session.state).values()
    own = (each for each in found if (each.parts[0].approval.repository, each.parts[0].approval.branch) == lane)
    return sorted((each for each in own if each.handover), key=lambda each: each.handover.place if each.handover else 0)


def future_tip(mirror: Mirror, branch: str) -> str:
    """The branch as it will be once these have merged, which is what the next pull request is checked on."""
    tip = mirror.require(branch)
    for landing in waiting(mirror, branch):
        head = landing.parts[0].approval.head
        with suppress(MergeConflict):  # The forge ejects it.
            tip = mirror.commit(mirror.merged_tree(tip, head), [tip, head], "Merge", SYSTEM)
    return tip


def hold_behind(mirror: Mirror, approval: Approval, trouble: str) -> bool:
    """Whose fault it is shows once those ahead of it have merged or left. False where there are none."""
    if ahead := [f"#{each.parts[0].approval.number}" for each in waiting(mirror, approval.branch)]:
        text = f"it {trouble} on top of {', '.join(ahead)} in {mirror.forge.name}'s merge queue"
        approvals.set_step(mirror.session, approval, Step.HELD, Cause(text, "wait for that queue", _BEHIND))
    return bool(ahead)


def is_due(mirror: Mirror, landing: Landing, pull: Pull) -> bool:
    """Whether to ask the forge: once after each look at the repository, and when it should no longer be there."""
    assert landing.handover
    approval = _handed_over(mirror, landing)
    if not (pull.is_open and approval) or landing.handover.asked_after != _last_look(mirror):
        return True
    return bool(merge_waits.obstacle(mirror.session, approval) or _lapse(mirror, approval, pull))


def follow(mirror: Mirror, landing: Landing, pull: Pull) -> None:
    """It goes on waiting, or its landing is given up, or it has merged and its landing is like any other."""
    assert landing.handover
    # Asked first, so that one which is out of the queue because it has merged is seen to have merged.
    status = mirror.forge.queue_status(pull.number) if pull.is_open else None
    if not (status and status.is_queued):
        pull = repository_refresh.refreshed(mirror, pull)
    if repository_refresh.has_landed(mirror, landing, pull):
        _end(mirror, landing, replace(landing, handover=None, at=stamp(mirror.session.now)))
        return
    removal = status.removal if status and status.removal and status.removal.id != landing.handover.removal else None
    is_missed = status and not (status.is_queued or removal) and landing.handover.asked_after is not None
    if is_missed and landing.handover.was_missed:
        removal = QueueRemoval("", RemovalKind.OTHER, "no reason given", "")
    if status is None or not pull.is_open:
        _give_up(mirror, landing)
    elif is_missed and not removal:
        _note_asked(mirror, landing, was_missed=True)
    elif removal and not status.is_queued and removal.kind is RemovalKind.MERGED:
        _note_asked(mirror, landing)  # The pull request will say so in a moment.
    elif not status.is_queued:
        with atomic(mirror.session.state):
            if (approval := _handed_over(mirror, landing)) and removal:
                _tell_of(mirror, approval, pull, removal)
            elif approval:
                approvals.hold(mirror.session, approval, Refused(f"{mirror.forge.name} did not take it into its queue"))
            _give_up(mirror, landing)
    elif _may_stay(mirror, landing, pull):
        _note_asked(mirror, landing)
    else:
        if not removal:  # Otherwise a person has put it back, and it is theirs.
            mirror.forge.dequeue(status)
        _give_up(mirror, landing)


def _handed_over(mirror: Mirror, landing: Landing) -> Approval | None:
    """The landing's approval as it is now, unless it has been taken back."""
    then = landing.parts[0].approval
    now = APPROVALS.get(mirror.session.state, then.key)
    return now if now and now.step is Step.HANDED_OVER and now.approved == then.approved else None


def _lapse(mirror: Mirror, approval: Approval, pull: Pull) -> MusteredError | None:
    """Another board with the same repository may be the one that asks."""
    try:
        approvals.check_standing(Mirror.of(mirror.session, approval.board), approval, pull)
    except (Refused, Forbidden, Conflict, NotFound) as lapse:
        return lapse
    return None


def _may_stay(mirror: Mirror, landing: Landing, pull: Pull) -> bool:
    """If not, the approval says so before the forge is told, lest a lost reply pass for an ejection."""
    session, approval = mirror.session, _handed_over(mirror, landing)
    if approval and (lapse := _lapse(mirror, approval, pull)):
        approvals.refuse(session, approval, pull, lapse)
    elif approval and merge_waits.obstacle(session, approval):
        approvals.set_step(session, approval, Step.WAITING)
    return bool(_handed_over(mirror, landing))


def _tell_of(mirror: Mirror, approval: Approval, pull: Pull, removal: QueueRemoval) -> None:
    session, forge, key = mirror.session, mirror.forge.name, f"ejected {approval.head}"
    if removal.kind is RemovalKind.BY_HAND:
        approvals.stop(session, approval, f"{removal.by} took it out of {forge}'s merge queue", removal.by)
        text = f"{removal.by} took {pull.name} out of {forge}'s merge queue."
        repository_events.about(session, pull, f"removed {removal.id}", Outcome.NOTE, text)
        return
    is_within_limit = repository_events.has_rounds_left(session, pull, "ejected")
    if removal.kind is RemovalKind.FAILED and is_within_limit:
        text = f"{forge} took [{pull.name}]({pull.url}) out of its merge queue: {removal.reason}."
        text += f" It was merged with {pull.base} there, so merge {pull.base} into {pull.head} to see the same."
        repository_events.about(session, pull, key, Outcome.SEND_BACK, text)
    error = Refused(f"{forge} took it out of its own queue: {removal.reason}")
    is_told = repository_events.is_waiting(session, pull, key)
    approvals.refuse(session, approval, pull, error, is_told=is_told, is_the_forges=True)


def _give_up(mirror: Mirror, landing: Landing) -> None:
    """Those behind it were checked on top of it, so they come out too and are checked again."""
    with atomic(mirror.session.state):
        queue = waiting(mirror, landing.parts[0].approval.branch)
        behind = queue[[each.key for each in queue].index(landing.key) + 1 :]
        for each in (landing, *(each for each in behind if each.report)):
            if approval := _handed_over(mirror, each):
                approvals.set_step(mirror.session, approval, Step.WAITING)
        _end(mirror, landing, None)


def _end(mirror: Mirror, landing: Landing, merged: Landing | None) -> None:
    with atomic(db := mirror.session.state):
        LANDINGS.delete(db, landing.key)
        if merged:
            LANDINGS.put(db, merged.key, merged)
        for approval in APPROVALS.all(db).values():
            if approval.repository == mirror.repository.id and approval.cause and approval.cause.code == _BEHIND:
                approvals.set_step(mirror.session, approval, Step.WAITING)


def _note_asked(mirror: Mirror, landing: Landing, *, was_missed: bool = False) -> None:
    assert landing.handover
    handover = replace(landing.handover, asked_after=_last_look(mirror), was_missed=was_missed)
    LANDINGS.put(mirror.session.state, landing.key, replace(landing, handover=handover))


def _last_look(mirror: Mirror) -> str:
    looked = LOOKED.get(mirror.session.state, mirror.repository.id)
    return f"{looked.at} {looked.delivery}" if looked else ""
