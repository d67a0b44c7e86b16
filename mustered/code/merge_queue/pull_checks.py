"""Checking a pull request when it opens or changes, so that no reviewer's run is spent on one that fails."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from mustered.code.checks import runner
from mustered.code.merge_queue import failures, red_branches
from mustered.code.mirrors import missing_branches
from mustered.code.mirrors.mirror import MergeConflict, Mirror
from mustered.code.pulls import pull_items, pull_requests, repository_refresh
from mustered.model.checks import CheckReport
from mustered.model.code import Pull, Repository
from mustered.model.errors import MusteredError
from mustered.model.members import SYSTEM
from mustered.model.merge_queue import PullChecks
from mustered.model.runs import RunStatus
from mustered.model.times import instant
from mustered.runs.reviews import standings
from mustered.store.disk.sqlite import atomic
from mustered.store.session import DAEMON, Session
from mustered.store.state import merge_queue, repositories, runs
from mustered.store.state.merge_queue import PULL_CHECKS
from mustered.store.state.repositories import REPOSITORIES
from mustered.store.workspace import Workspace

_RETRY = timedelta(minutes=1)


def due(session: Session, board: str, repository: Repository) -> list[Pull]:
    """Oldest first. One that is in the queue is checked there, unless it waits for a person."""
    db, found = session.state, []
    for pull in repositories.open_pulls(db, repository.id)[::-1] if repository.checks else ():
        last = merge_queue.checks_of(db, repository, pull)
        if last and not (last.again_at and last.again_at <= instant(session.now)):
            continue
        if (approval := merge_queue.queued(db, pull)) and not standings.wait_of(session, approval):
            continue
        items = pull_items.of(session, pull)
        first = next((item for item in items if item.is_open or pull.reverts), None)
        if first and first.board == board and merge_queue.is_checked(repository, pull):
            found.append(pull)
    return found


def check(workspace: Workspace, board: str, pull: Pull, goes_on: Callable[[], bool] = lambda: True) -> None:
    with Session.open(workspace, DAEMON) as session:
        mirror = Mirror.of(session, board)

        def is_wanted() -> bool:
            return goes_on() and Session.run(workspace, DAEMON, lambda now: _is_current(now, mirror, board, pull))

        try:
            _check(mirror, board, pull, is_wanted)
        except MusteredError as error:
            if is_wanted():
                excuse = error.message + (f" ({error.hint})" if error.hint else "")
                note(mirror, pull, None, excuse, again_at=instant(workspace.clock() + _RETRY))


def handed_in(session: Session, board: str) -> dict[str, str]:
    """By `Pull.key`, since when a review has waited for a look at that pull request's branch."""
    return {
        pull.key: run.queued
        for run in runs.find(session.state, RunStatus.QUEUED)
        if run.item_id
        for item in session.view.matching(run.item_id)[:1]
        if item.handed_off_by and item.board == board
        for pull in merge_queue.unseen_since(session.state, item, run.queued)
    }


def look_for_pushes(workspace: Workspace, board: str, waiting: dict[str, str], _: Callable[[], bool]) -> None:
    """The reviews go on also if the repository is out of reach."""
    with Session.open(workspace, DAEMON) as session:
        try:
            with suppress(MusteredError), (mirror := Mirror.of(session, board)).held():
                mirror.fetch()
                missing_branches.check(mirror)
                repository_refresh.take_in(mirror)
        finally:
            with atomic(session.state):
                for key, since in waiting.items():
                    if last := PULL_CHECKS.get(session.state, key):
                        PULL_CHECKS.put(session.state, key, replace(last, seen=max(last.seen, since)))


def note(
    mirror: Mirror, pull: Pull, report: CheckReport | None, excuse: str | None = None, again_at: str | None = None
) -> None:
    seen = instant(mirror.session.workspace.clock())
    result = PullChecks(pull.head_commit, mirror.repository.commands_id, report, excuse, again_at, seen)
    PULL_CHECKS.put(mirror.session.state, pull.key, result)


def _is_current(session: Session, earlier: Mirror, board: str, pull: Pull) -> bool:
    now = repositories.get_pull(session.state, pull.repository, pull.number)
    is_same = REPOSITORIES.get(session.state, board) == earlier.repository
    return is_same and bool(now and now.is_open and now.head_commit == pull.head_commit)


def _check(mirror: Mirror, board: str, pull: Pull, is_wanted: Callable[[], bool]) -> None:
    session, base = mirror.session, mirror.require(pull.base)
    try:
        tree = pull_requests.merged_tree(mirror, pull, base)
    except MergeConflict as clash:
        with atomic(session.state):
            failures.of_conflict(mirror, pull, clash)
            note(mirror, pull, None, f"it conflicts with {pull.base}")
        return
    merged = mirror.commit(tree, [base, pull.head_commit], pull.merge_subject, SYSTEM)
    report = runner.run(mirror, merged, is_wanted=is_wanted)
    red = red_branches.look(mirror, board, base, is_wanted) if report.failure and not pull.is_release else None
    with Session.open(session.workspace, DAEMON) as now, atomic(now.state):
        if _is_current(now, mirror, board, pull):
            mirror, excuse = Mirror.of(now, board), red_branches.excuse(now, red, pull)
            if report.failure and not excuse:
                failures.of_check(mirror, pull, report.failure, base)
            note(mirror, pull, report, excuse.text if excuse else None)
