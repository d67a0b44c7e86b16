"""The chore that checks pull requests and works the merge queues, side by side."""

import logging
import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path

from mustered.code.checks import runner
from mustered.code.merge_queue import batches, landings, order, pull_checks, red_branches
from mustered.code.merge_queue.order import Lane
from mustered.code.mirrors.mirror import Mirror
from mustered.code.pulls import repository_events
from mustered.model.errors import MusteredError
from mustered.model.forges import PullState
from mustered.runs import limits
from mustered.store.disk.disk_errors import explained
from mustered.store.disk.sqlite import data_version
from mustered.store.session import DAEMON, Session
from mustered.store.state import repositories, state
from mustered.store.state.merge_queue import APPROVALS, LANDINGS, RED_BRANCHES
from mustered.store.state.repositories import REPOSITORIES
from mustered.store.workspace import Workspace
from mustered.tracker.sync import leadership
from mustered.tracker.team import alerts

log = logging.getLogger("mustered")

Job = Callable[[Callable[[], bool]], object]
"""It takes a function that says whether to go on."""

_GLANCE_SECONDS = 0.1
_LOOK_SECONDS = 15.0
_IDLE_SECONDS = 3600.0
_MOST_THREADS = 256
_stops: dict[Path, threading.Event] = {}


def chore(workspace: Workspace) -> float:
    """It lasts for as long as there is work, and starts each job as it comes due."""
    stopping = _stops[workspace.git_dir] = threading.Event()
    running: dict[Hashable, Future[object]] = {}
    resting: dict[Hashable, float] = {}
    with ThreadPoolExecutor(_MOST_THREADS, "merge") as pool, state.opened(workspace) as db:
        seen, next_look = None, 0.0
        try:
            while not stopping.is_set():
                for key in (ended := [key for key, future in running.items() if future.done()]):
                    if error := running.pop(key).exception():
                        log.warning(
                            "merge queue: %s", error, exc_info=None if isinstance(error, MusteredError) else error
                        )
                        resting[key] = time.monotonic() + _LOOK_SECONDS
                if ended or seen != data_version(db) or time.monotonic() > next_look:
                    seen, next_look = data_version(db), time.monotonic() + _LOOK_SECONDS
                    busy = {*running, *(key for key, until in resting.items() if until > time.monotonic())}
                    for key, job in Session.run(workspace, DAEMON, partial(_due, busy=busy)).items():
                        running[key] = pool.submit(explained(workspace.git_dir)(job), lambda: not stopping.is_set())
                if not running:
                    break
                wait(running.values(), _GLANCE_SECONDS, FIRST_COMPLETED)
        finally:
            stopping.set()
        has_checks = any(repository.checks for repository in REPOSITORIES.all(db).values())
        return _LOOK_SECONDS if has_checks or APPROVALS.keys(db) or LANDINGS.keys(db) else _IDLE_SECONDS


def stop(workspace: Workspace) -> None:
    if stopping := _stops.get(workspace.git_dir):
        stopping.set()


def _due(session: Session, busy: set[Hashable]) -> dict[Hashable, Job]:
    workspace, db = session.workspace, session.state
    attached = {board: each for board, each in REPOSITORIES.all(db).items() if board in session.view.boards}
    if not attached or leadership.other_leader(session):
        return {}
    _forget_ended(session)
    repository_events.tell_all(session)
    jobs: dict[Hashable, Job] = {}
    for approval in order.due(session):
        jobs[Lane.of(approval)] = partial(batches.work, workspace, Lane.of(approval))
    for approval in order.lapsed(session):
        jobs["lapsed", Lane.of(approval)] = partial(batches.drop_lapsed, workspace, Lane.of(approval))
    # One is left for the queue, so that finished work is not kept behind new work.
    room = max(limits.limits(session).concurrent_checks - 1, 1) - sum(isinstance(key, str) for key in busy)
    for board, repository in attached.items():
        mirror = Mirror(session, repository)
        if any(landings.is_decided(mirror, landing) for landing in landings.unsettled(mirror)):
            jobs["settle", repository.id] = partial(_settle, workspace, board)
        tip = mirror.tip(repository.development) if RED_BRANCHES.get(db, board) else None
        if tip and not red_branches.known(session, board, repository, tip):
            jobs["red", board] = partial(_look_again, workspace, board, tip)
        if repository.checks and (waiting := pull_checks.handed_in(session, board)):
            jobs["pushes", board] = partial(pull_checks.look_for_pushes, workspace, board, waiting)
        pulls = [pull for pull in pull_checks.due(session, board, repository) if pull.key not in busy]
        for pull in pulls[: max(room, 0)]:
            jobs[pull.key], room = partial(pull_checks.check, workspace, board, pull), room - 1
        if jobs and repository.checks and (obstacle := runner.obstacle(mirror)):
            text = f"The checks of {board} cannot run, so nothing lands: {obstacle.message} ({obstacle.hint})"
            once = f"no checks {board} {session.now:%F}"
            alerts.alert(session, alerts.operators(session), text, once=once, page="/settings/repositories")
    return {key: job for key, job in jobs.items() if key not in busy}


def _forget_ended(session: Session) -> None:
    """One that is landing stays until that is recorded, since whoever waits for it goes by that.

    One that a person took out stays while its item is open, or a new pull request could bring the same commit back."""
    for key, approval in APPROVALS.all(session.state).items():
        pull = repositories.get_pull(session.state, approval.repository, approval.number)
        has_ended = not (pull and pull.is_open and repositories.items_of(session.state, pull))
        if approval.stopped_by and pull and pull.state is PullState.CLOSED:
            has_ended = not any(item.is_open for item in session.view.matching(approval.item_id))
        if has_ended and not any(key in landing.pulls for landing in LANDINGS.all(session.state).values()):
            APPROVALS.delete(session.state, key)


def _settle(workspace: Workspace, board: str, goes_on: Callable[[], bool]) -> None:
    with Session.open(workspace, DAEMON) as session, (mirror := Mirror.of(session, board)).held():
        landings.settle(mirror)
    landings.check_untested(workspace, board, goes_on)


def _look_again(workspace: Workspace, board: str, tip: str, goes_on: Callable[[], bool]) -> None:
    with Session.open(workspace, DAEMON) as session:
        red_branches.look(Mirror.of(session, board), board, tip, goes_on)
