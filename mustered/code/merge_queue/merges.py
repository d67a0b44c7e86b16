"""Approving a merge, following it, and taking it back."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Annotated

from mustered.code import tool_offers
from mustered.code.merge_queue import approvals, batches, failures, landings, order, pull_checks, red_branches
from mustered.code.merge_queue.order import Lane
from mustered.code.mirrors.mirror import Mirror
from mustered.code.pulls import approvers, pull_requests, release_lists, repository_events, repository_refresh
from mustered.code.pulls.pull_requests import Number, PullShape, Ref
from mustered.model.code import Pull
from mustered.model.errors import Conflict, Forbidden, MusteredError, Refused
from mustered.model.forges import CheckOutcome, PullState
from mustered.model.frozen import frozen
from mustered.model.items import Item
from mustered.model.merge_queue import Approval, Cause, Step
from mustered.registry.action import Doc, action
from mustered.rules import merge_rights
from mustered.rules.permissions import Permission
from mustered.runs import merge_waits
from mustered.runs.reviews import standings
from mustered.store.disk.sqlite import atomic
from mustered.store.disk.wait_limits import Wait
from mustered.store.session import Session
from mustered.store.state import code_news, merge_queue, repositories
from mustered.store.state.merge_queue import APPROVALS, PULL_CHECKS, RED_BRANCHES
from mustered.store.state.repositories import REPOSITORIES
from mustered.tracker import unseen_words
from mustered.tracker.shapes import BoardKey
from mustered.tracker.sync import leadership

_GLANCE_SECONDS = 0.1
_LONGEST_WAIT_SECONDS = 20
_LANDED_SHOWN = 20
_ERRORS = {kind.code: kind for kind in (Conflict, Forbidden)}


@frozen
class BoardQueue:
    board: str
    branch: str
    checks: Sequence[str]
    """With none, its merges are unchecked."""
    trouble: Cause | None
    """What keeps everything from landing."""
    queued: Sequence[PullShape]
    """In the order in which they land."""
    unapproved: Sequence[PullShape]
    """The other open pull requests."""
    landed: Sequence[PullShape]
    """The latest, newest first."""


@frozen
class Queues:
    items: Sequence[BoardQueue]


@action(Permission.WORK, "POST /items/{ref}/pull/merge", offered=tool_offers.pulls)
def merge_pull_request(
    session: Session,
    commit: Annotated[str, Doc("The `commit` that you reviewed. Nothing newer is merged.")],
    ref: Ref = None,
    number: Number = None,
    queue_only: Annotated[bool, Doc("Leave it in the queue, also where it could land at once.", tool=False)] = False,
) -> PullShape:
    """Merge a pull request that someone else wrote. If it is queued, end your run: its task closes when it lands."""
    item = tool_offers.own_item(session, ref)
    mirror, pull = Mirror.of(session, item.board), pull_requests.of_item(session, item, number)
    with mirror.held():
        pull = pull_requests.still_open(repository_refresh.refreshed(mirror, pull))
        pull_requests.require_branch(mirror, item, pull.base)
        approvals.check_merger(mirror, session.actor, item, pull)
        unseen_words.check_seen(session, f"merge {pull.name}", item)
        check_reviewed(pull, commit)
        _check_hosted_checks(session, pull)
        if pull.base in mirror.production_branches:
            approvers.approve(mirror, pull)
        approval = approve(mirror, item, pull, queue_only=queue_only)
    return see_through(session, approval)


@action(Permission.READ, "GET /items/{ref}/pull/merge")
def wait_for_merge(session: Session, ref: str, number: Number = None) -> PullShape:
    """Wait up to 20 seconds for a queued pull request to land. One that is refused or held gives an error."""
    pull = pull_requests.of_item(session, session.view.item(ref), number)
    wait = Wait(_LONGEST_WAIT_SECONDS)
    while (pull := _outcome(session, pull)).is_open or _is_being_recorded(session, pull):
        if wait.is_over() or not _has_server(session):
            break
        time.sleep(_GLANCE_SECONDS)
    if pull.is_open and not _has_server(session):
        raise Refused(f"{pull.name} is queued, and no server is running", hint="merge it again, or: mustered serve")
    return pull_requests.shape(session, pull)


@action(Permission.WORK, "DELETE /items/{ref}/pull/merge", command="pr unqueue REF")
def unqueue_pull_request(session: Session, ref: str, number: Number = None) -> PullShape:
    """Take a pull request out of the merge queue. After a person has, no agent puts that commit back unasked."""
    item, me = session.view.item(ref), session.actor
    mirror, pull = Mirror.of(session, item.board), pull_requests.of_item(session, item, number)
    if me.is_agent:
        merge_rights.check_call_off(session.view, me, item, pull, merge_waits.approving_person(session, pull))
    with mirror.held():
        pull = pull_requests.still_open(repositories.get_pull(session.state, pull.repository, pull.number) or pull)
        if not (approval := merge_queue.queued(session.state, pull)):
            raise Refused(f"{pull.name} is not in the merge queue")
        approvals.withdraw(session, approval)
        if approval.step is Step.HANDED_OVER:
            pull = landings.take_back(mirror, pull)
    return pull_requests.shape(session, pull)


@action(Permission.PERSON, "POST /items/{ref}/pull/checks", command="pr check REF")
def check_pull_request(session: Session, ref: str, number: Number = None) -> PullShape:
    """Have a pull request checked again, on the present tip. With no server, the checks run now."""
    item = session.view.item(ref)
    mirror, pull = Mirror.of(session, item.board), pull_requests.of_item(session, item, number)
    if not merge_queue.is_checked(mirror.repository, pull):
        raise Refused(f"{item.board} has no checks", hint=f"mustered board repo {item.board} --check COMMAND")
    with mirror.held():
        pull = pull_requests.still_open(repository_refresh.refreshed(mirror, pull))
    with atomic(session.state):
        PULL_CHECKS.delete(session.state, pull.key)
        red_branches.doubt(session, item.board)
    if not _has_server(session):
        pull_checks.check(session.workspace, item.board, pull)
        repository_events.tell_all(session)
    return pull_requests.shape(session, pull)


@action(Permission.READ, "GET /merge-queue", command="pr queue")
def get_merge_queue(session: Session, board: BoardKey = None) -> Queues:
    """Show what waits to land and why, what is being checked, and what has just landed."""
    keys, attached = [session.view.board(board).key] if board else session.view.boards, REPOSITORIES.all(session.state)
    waiting = order.queued(session)
    return Queues([_queue_of(session, key, waiting) for key in keys if key in attached])


def check_reviewed(pull: Pull, commit: str) -> None:
    if len(commit) < 7 or not pull.head_commit.startswith(commit.lower()):
        text = f"{pull.name} is at {pull.head_commit[:10]}, which is not what you reviewed"
        raise Conflict(text, hint="read it again")


def approve(mirror: Mirror, item: Item, pull: Pull, *, queue_only: bool = False) -> Approval:
    """Unless a server has checks to run, the caller lands it. It expects the mirror to be held."""
    is_left_to_server = mirror.repository.checks and _has_server(mirror.session)
    return approvals.add(mirror, item, pull, is_awaited=not (queue_only or is_left_to_server))


def see_through(session: Session, approval: Approval) -> PullShape:
    """After `approve`, with the mirror free."""
    db = session.state
    if approval.is_awaited:
        try:
            batches.work(session.workspace, Lane.of(approval), until=lambda: _is_through(session, approval))
        except MusteredError:
            if _pull_of(session, approval).is_open:  # The error must not be followed by a merge.
                APPROVALS.delete(db, approval.key)
                raise
        finally:
            approvals.stop_awaiting(session, approval)
        repository_events.tell_all(session)
        with suppress(MusteredError):  # The next look writes it otherwise.
            release_lists.follow(Mirror.of(session, approval.board))
    pull = _pull_of(session, approval)
    is_decided = approval.is_awaited and not standings.wait_of(session, approvals.renewed(session, approval))
    return pull_requests.shape(session, _outcome(session, pull) if is_decided else pull)


def _is_through(session: Session, approval: Approval) -> bool:
    now = APPROVALS.get(session.state, approval.key)
    return not (now and approvals.is_current(session, approval)) or now.step is Step.HANDED_OVER


def _pull_of(session: Session, approval: Approval) -> Pull:
    """Or the copy that took its place."""
    pulls = repositories.pulls_of(session.state, approval.item_id)
    own = repositories.get_pull(session.state, approval.repository, approval.number)
    assert own
    return next((pull for pull in pulls if pull.carried == approval.head and not pull.is_release), own)


def _outcome(session: Session, pull: Pull) -> Pull:
    """As it is now, if it has landed or is on its way."""
    approval = APPROVALS.get(session.state, pull.key)  # First, since it goes only after the landing.
    pull = repositories.get_pull(session.state, pull.repository, pull.number) or pull
    if pull.state is PullState.MERGED:
        return pull
    pull_requests.still_open(pull)
    if not approval:
        raise Refused(f"{pull.name} is not in the merge queue")
    if cause := merge_waits.obstacle(session, approval):
        hint = f"it stays in the queue, unless you take it out; {cause.hint}" if cause.hint else "it stays in the queue"
        raise Refused(f"{pull.name} cannot land yet: {cause.text}", hint)
    if (cause := approval.cause) and not approval.is_queued:
        raise _ERRORS.get(cause.code, Refused)(cause.text, cause.hint)
    return pull


def _is_being_recorded(session: Session, pull: Pull) -> bool:
    """So that the caller's next command finds the proof, and the task closed."""
    db = session.state
    items = {*repositories.items_of(db, pull), *repositories.items_of(db, pull, approves=True)}
    return bool(APPROVALS.get(db, pull.key)) or any(news.item_id in items for news in code_news.ready(db))


def _has_server(session: Session) -> bool:
    return leadership.is_serving(session.workspace) and not leadership.other_leader(session)


def _check_hosted_checks(session: Session, pull: Pull) -> None:
    if failed := [check.name for check in pull.checks if check.outcome is CheckOutcome.FAILED]:
        fate = failures.fate(session, pull, f"failed {pull.head_commit}")
        raise Refused(f"checks failed on {pull.name}: {', '.join(failed)}. {fate}")
    if pending := [check.name for check in pull.checks if check.outcome is CheckOutcome.PENDING]:
        repositories.save_pull(session.state, replace(pull, awaited_by=session.actor.handle))
        raise Refused(
            f"checks are still running: {', '.join(pending)}", hint="end your run; you are woken when they end"
        )


def _queue_of(session: Session, board: str, waiting: list[Approval]) -> BoardQueue:
    db, repository = session.state, REPOSITORIES.all(session.state)[board]
    places = {approval.key: n for n, approval in enumerate(waiting)}

    def shown(pulls: list[Pull]) -> list[PullShape]:
        own = (pull for pull in pulls if any(i.board == board for i in repository_refresh.linked(session, pull)))
        return [pull_requests.shape(session, pull) for pull in own]

    pulls = sorted(repositories.open_pulls(db, repository.id), key=lambda pull: (places.get(pull.key, 0), pull.number))
    queued = shown([pull for pull in pulls if pull.key in places])
    red = RED_BRANCHES.get(db, board)
    trouble = red_branches.in_words(session, red, repository.development) if red else None
    if queued and not _has_server(session):
        trouble = Cause("no server is running to land them", "mustered serve, or: mustered tick")
    unapproved = shown([pull for pull in pulls if pull.key not in places])
    landed = shown(repositories.last_merged(db, repository.id, _LANDED_SHOWN))
    return BoardQueue(board, repository.development, repository.checks, trouble, queued, unapproved, landed)
