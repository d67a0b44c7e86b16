"""A development branch that fails the checks by itself. No pull request is blamed, and one urgent item is filed."""

from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta

from mustered.code.checks import runner
from mustered.code.merge_queue import approvals, failures
from mustered.code.mirrors.mirror import Mirror
from mustered.code.pulls import pull_items
from mustered.model.checks import CommandResult
from mustered.model.code import Outcome, Pull, Repository
from mustered.model.items import ItemType, Priority
from mustered.model.merge_queue import Cause, RedBranch, Step
from mustered.model.times import instant, stamp
from mustered.rules.board_queries import parent_of, tasks_of
from mustered.store.disk.sqlite import atomic
from mustered.store.session import DAEMON, Session
from mustered.store.state import code_news, repositories
from mustered.store.state.code_news import News
from mustered.store.state.merge_queue import APPROVALS, PULL_CHECKS, RED_BRANCHES
from mustered.store.transaction import Transaction
from mustered.tracker.items import edits
from mustered.tracker.team import alerts

_BETWEEN_TRIES = timedelta(minutes=15)
"""What fails may be outside the repository, as a package index that is down."""
_PASS_IS_FRESH = timedelta(minutes=1)


def known(session: Session, board: str, repository: Repository, tip: str | None) -> RedBranch | None:
    """What is on record of this very tip, unless that is due to be tried again."""
    red = RED_BRANCHES.get(session.state, board)
    is_same = red and (red.commit, red.commands) == (tip, repository.commands_id)
    return red if red and is_same and instant(session.now - _BETWEEN_TRIES) < red.at else None


def look(mirror: Mirror, board: str, tip: str, is_wanted: Callable[[], bool]) -> RedBranch | None:
    """Check a tip of the development branch. That it passed a while ago does not show that it would pass now."""
    session = mirror.session
    if red := known(session, board, mirror.repository, tip):
        return red
    last = runner.remembered(mirror, str(mirror.objects.commit(tip).tree_id))
    is_stale = bool(last and last.finished < stamp(session.workspace.clock() - _PASS_IS_FRESH))
    failure = runner.run(mirror, tip, afresh=is_stale, is_wanted=is_wanted).failure
    if failure:
        return Transaction.run(session.workspace, DAEMON, lambda tx: _note(tx, mirror, board, tip, failure))
    if tip == mirror.tip(mirror.repository.development):
        Session.run(session.workspace, DAEMON, lambda now: _clear(now, board, mirror.repository, tip))
    return None


def excuse(session: Session, red: RedBranch | None, pull: Pull) -> Cause | None:
    """Why a failure is not this pull request's. One that is meant to mend the branch has no such excuse."""
    if red is None:
        return None
    items = pull_items.of(session, pull)
    if any(red.item_id in (item.id, (issue := parent_of(session.view, item)) and issue.id) for item in items):
        return None
    return in_words(session, red, pull.base)


def in_words(session: Session, red: RedBranch, branch: str) -> Cause:
    urgent = next(iter(session.view.matching(red.item_id)), None)
    hint = f"finish {urgent.ref}" if urgent and urgent.is_open else f"mend {branch}"
    return Cause(f"{branch} itself fails the checks at {red.commit[:10]}: {red.command}", hint)


def doubt(session: Session, board: str) -> None:
    """Have it tried again now."""
    if red := RED_BRANCHES.get(session.state, board):
        RED_BRANCHES.put(session.state, board, replace(red, at=""))


def _note(tx: Transaction, mirror: Mirror, board: str, tip: str, failure: CommandResult) -> RedBranch:
    branch, earlier = mirror.repository.development, RED_BRANCHES.get(tx.state, board)
    red = RedBranch(tip, mirror.repository.commands_id, instant(tx.now), failure.command, "")
    if tip != mirror.tip(branch):  # The branch has moved on, and its new tip gets a look of its own.
        return replace(red, item_id=earlier.item_id if earlier else "")
    sharing = [board, *(key for key, each in mirror.boards.items() if each.development == branch)]
    others = (RED_BRANCHES.get(tx.state, key) for key in sharing)
    same = (each for each in others if each and (each == earlier or each.commands == red.commands))
    if filed := next((each for each in same if _stands(tx, each, tip)), None):
        red = replace(red, item_id=filed.item_id)
    else:
        text = (
            f"The tip of `{branch}`, {tip[:10]}, fails the board's checks. Only a pull request that makes them pass "
            f"can land until that is mended.{failures.with_log(failure)}"
        )
        fields = {"status": tx.view.board(board).start.id, "priority": Priority.URGENT, "type": ItemType.ISSUE}
        item = edits.file_item(tx, tx.view.board(board), f"Mend the checks on {branch}"[:200], fields, tx.mask(text))
        red = replace(red, item_id=item.id)
        said = f"{item.ref}: {branch} fails the checks, so merges wait: {failures.in_words(failure)}"
        alerts.alert(tx, alerts.operators(tx), said, once=f"red {board} {tip}", item_id=item.id)
    # Before the commit. If that fails, the item is not found and is filed at the next look.
    with atomic(tx.state):
        RED_BRANCHES.put(tx.state, board, red)
        if earlier and (earlier.commit, earlier.commands) != (red.commit, red.commands):
            _release(tx, board)
    return red


def _stands(session: Session, red: RedBranch, tip: str) -> bool:
    """Someone who closes or deletes the item has dealt with that tip."""
    items = session.view.matching(red.item_id)
    was_filed = bool(items) or session.view.was_deleted(red.item_id)
    return any(item.is_open for item in items) or (was_filed and red.commit == tip)


def _clear(session: Session, board: str, repository: Repository, tip: str) -> None:
    with atomic(db := session.state):
        if not (red := RED_BRANCHES.get(db, board)):
            return
        for item in session.view.matching(red.item_id):
            own = (item, *tasks_of(session.view, item))
            is_idle = not any(repositories.pulls_of(db, each.id) for each in own) and len(own) == 1
            outcome = Outcome.CLOSE if is_idle else Outcome.NOTE
            text = f"{repository.development} passes the checks again, at {tip[:10]}."
            if repository.checks:
                code_news.add(db, News(f"green {item.id}", item.id, outcome, text))
        for pull in repositories.open_pulls(db, repository.id):
            if (last := PULL_CHECKS.get(db, pull.key)) and last.excuse and last.report:
                PULL_CHECKS.delete(db, pull.key)
        RED_BRANCHES.delete(db, board)
        _release(session, board)


def _release(session: Session, board: str) -> None:
    for approval in APPROVALS.all(session.state).values():
        if approval.board == board and approval.step is Step.HELD and not approval.held_until:
            approvals.set_step(session, approval, Step.WAITING)
