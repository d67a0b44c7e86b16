"""The merge queue's round: stack the approved pull requests on the tip, check the result, and land what passes.

The mirror is held while a batch is built and while it lands, and never while checks run."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import timedelta

from mustered.code.checks import runner
from mustered.code.forges.forge import BaseMoved
from mustered.code.merge_queue import approvals, failures, forge_queues, landings, order, pull_checks, red_branches
from mustered.code.merge_queue.order import Lane
from mustered.code.mirrors import missing_branches
from mustered.code.mirrors.mirror import MergeConflict, Mirror
from mustered.code.pulls import pull_requests, repository_events, repository_refresh
from mustered.model.checks import CheckReport
from mustered.model.code import Pull, Repository
from mustered.model.errors import Conflict, Forbidden, MusteredError, Refused
from mustered.model.forges import CheckOutcome
from mustered.model.merge_queue import Approval, Part, RedBranch, Step
from mustered.model.names import new_id
from mustered.model.times import instant
from mustered.rules.batches import MOST_IN_A_BATCH, passing_prefix
from mustered.runs import limits, merge_waits
from mustered.store.disk.locks import locked
from mustered.store.disk.sqlite import atomic
from mustered.store.session import DAEMON, Session
from mustered.store.state import repositories
from mustered.store.state.merge_queue import APPROVALS, RED_BRANCHES
from mustered.store.state.repositories import REPOSITORIES
from mustered.store.workspace import Workspace

_MOST_LOST_RACES = 5
_JUST_NOW = timedelta(seconds=10)
_TURN_SECONDS = 24 * 3600


@dataclass
class _Batch:
    repository: Repository
    parts: list[Part]
    width: int
    """How many prefixes are checked side by side."""
    reports: dict[int, CheckReport] = field(default_factory=dict)
    """By the length of a prefix."""
    troubles: dict[int, runner.CannotCheck] = field(default_factory=dict)
    """The same, where the checks could run but that commit could not be put through them."""
    passing: int = 0
    red: RedBranch | None = None


def work(
    workspace: Workspace, lane: Lane, goes_on: Callable[[], bool] = lambda: True, until: Callable[[], bool] = bool
) -> None:
    """Round after round, until none is left that could land. Trouble holds them all, and is raised."""
    with locked(workspace.private / f"merge-{new_id(source=repr(lane).encode())}.lock", seconds=_TURN_SECONDS):
        lost_races = 0
        try:
            while goes_on() and not until() and (batch := _build(workspace, lane)):
                if _check(workspace, lane, batch, goes_on):
                    lost_races = 0 if _conclude(workspace, lane, batch) else lost_races + 1
                    landings.check_untested(workspace, lane.board, goes_on)
                if lost_races >= _MOST_LOST_RACES:
                    raise Conflict(f"{lane.branch} keeps moving", hint="try again")
        except MusteredError as trouble:
            with Session.open(workspace, DAEMON) as session:
                for approval in order.due(session, lane):
                    approvals.hold(session, approval, trouble)
            raise


def drop_lapsed(workspace: Workspace, lane: Lane, _: Callable[[], bool]) -> None:
    """Ahead of their turn, which may be far off, since an approval keeps its pull request from checks and reviews."""
    with _held(workspace, lane) as mirror:
        for approval in order.lapsed(mirror.session):
            if Lane.of(approval) == lane:
                _standing(mirror, approval)


@contextmanager
def _held(workspace: Workspace, lane: Lane) -> Iterator[Mirror]:
    """With the board as it is once the mirror has been got."""
    with (
        Session.open(workspace, DAEMON) as waiting,
        Mirror.of(waiting, lane.board).held(),
        Session.open(workspace, DAEMON) as session,
    ):
        yield Mirror.of(session, lane.board)


def _build(workspace: Workspace, lane: Lane) -> _Batch | None:
    with _held(workspace, lane) as mirror:
        session, width = mirror.session, limits.limits(mirror.session).concurrent_checks
        if any(not each.handover or landings.is_decided(mirror, each) for each in landings.unsettled(mirror)):
            _catch_up(mirror)
        waiting, parts = order.due(session, lane), list[Part]()
        # While the branch is red, most batches would fail, and splitting each costs more than trying its members.
        is_red = red_branches.known(session, lane.board, mirror.repository, mirror.tip(lane.branch))
        most = 1 if is_red else width if mirror.repository.is_hosted else MOST_IN_A_BATCH
        for approval in (*_lower_first(mirror, waiting[:most]), *waiting[most:]):
            if len(parts) < most and (pull := _standing(mirror, approval)):
                parts += _stacked(mirror, approval, pull, parts)
        with atomic(session.state):
            for approval in waiting:
                is_in = any(part.approval == approval for part in parts)
                if is_in or approval.step is Step.CHECKING:
                    approvals.set_step(session, approval, Step.CHECKING if is_in else Step.WAITING)
        return _Batch(mirror.repository, parts, width) if parts else None


def _lower_first(mirror: Mirror, batch: list[Approval]) -> list[Approval]:
    """A branch goes before one that is built on it, so that each is blamed and reverted for its own change alone."""
    heads = [each.head for each in batch if mirror.objects.has(each.head)]

    def below(each: Approval) -> int:
        return sum(mirror.objects.is_ancestor(head, each.head) for head in heads) if each.head in heads else 0

    return sorted(batch, key=below)


def _catch_up(mirror: Mirror) -> None:
    mirror.fetch()
    missing_branches.check(mirror)
    landings.settle(mirror)
    repository_refresh.take_in(mirror)


def _standing(mirror: Mirror, approval: Approval) -> Pull | None:
    """The pull request as it was approved, unless something has changed that. Then it leaves the queue."""
    session = mirror.session
    pull = repositories.get_pull(session.state, approval.repository, approval.number)
    if not (pull and pull.is_open):
        APPROVALS.delete(session.state, approval.key)
        return None
    if not approvals.is_current(session, approval):
        return None
    try:
        approvals.check_standing(mirror, approval, pull)
    except (Refused, Forbidden, Conflict) as lapse:
        approvals.refuse(session, approval, pull, lapse)
        return None
    return replace(pull, head_commit=approval.head)


def _stacked(mirror: Mirror, approval: Approval, pull: Pull, below: list[Part]) -> list[Part]:
    """One that conflicts only with an earlier member waits to see whether that one lands."""
    before = below[-1].commit if below else forge_queues.future_tip(mirror, pull.base)
    try:
        tree = pull_requests.merged_tree(mirror, pull, before)
    except Refused as refusal:
        approvals.refuse(mirror.session, approval, pull, refusal)
        return []
    except MergeConflict as clash:
        if not below and not forge_queues.hold_behind(mirror, approval, "conflicts"):
            with atomic(mirror.session.state):
                error, is_told = failures.of_conflict(mirror, pull, clash)
                approvals.refuse(mirror.session, approval, pull, error, is_told=is_told)
        return []
    approver = mirror.session.view.member_with_id(approval.approver_id)
    message = f"{pull.merge_subject}\n\n{pull.title}\n"
    assert approver
    part = Part(approval, before, mirror.commit(tree, [before, pull.head_commit], message, approver), tree)
    return [] if approvals.is_held_as_merged(mirror.session, part, pull) else [part]


def _check(workspace: Workspace, lane: Lane, batch: _Batch, goes_on: Callable[[], bool]) -> bool:
    """False where the batch was given up, since it had changed or the server is stopping."""

    def stands(session: Session) -> bool:
        is_same = REPOSITORIES.get(session.state, lane.board) == batch.repository
        return is_same and all(approvals.is_current(session, part.approval) for part in batch.parts)

    def is_wanted() -> bool:
        return goes_on() and Session.run(workspace, DAEMON, stands)

    def run(length: int) -> bool:
        with Session.open(workspace, DAEMON) as session:
            mirror = replace(Mirror.of(session, lane.board), repository=batch.repository)
            try:
                batch.reports[length] = runner.run(mirror, batch.parts[length - 1].commit, is_wanted=is_wanted)
            except runner.CannotCheck as trouble:
                if runner.obstacle(mirror) or not is_wanted():
                    raise
                batch.troubles[length] = trouble
                return False
        return not batch.reports[length].failure

    def passes(lengths: Sequence[int]) -> list[bool]:
        with ThreadPoolExecutor(len(lengths)) as pool:
            return list(pool.map(run, lengths))

    try:
        with Session.open(workspace, DAEMON) as session:
            mirror = replace(Mirror.of(session, lane.board), repository=batch.repository)
            batch.passing = _passing(mirror, batch, passes)
            if not batch.passing and 1 in batch.reports and lane.branch == batch.repository.development:
                batch.red = red_branches.look(mirror, lane.board, batch.parts[0].before, is_wanted)
    except runner.CannotCheck:
        if is_wanted():
            raise
        return False
    return True


def _passing(mirror: Mirror, batch: _Batch, passes: Callable[[Sequence[int]], list[bool]]) -> int:
    """A forge merges one at a time, so there each prefix must pass. The longer ones are remembered for their turn."""
    size = 1 if batch.repository.is_hosted else len(batch.parts)
    if not batch.repository.checks:
        return size
    for length in range(size, 0, -1):
        if report := runner.remembered(mirror, batch.parts[length - 1].tree):
            batch.reports[length] = report
            return length
    if batch.repository.is_hosted:
        return int(passes(range(1, len(batch.parts) + 1))[0])
    return passing_prefix(size, batch.width, passes)


def _conclude(workspace: Workspace, lane: Lane, batch: _Batch) -> bool:
    """False where the branch has moved since the batch was built. What was learned of it then counts for nothing."""
    with _held(workspace, lane) as mirror:
        _look_again(mirror, batch)
        if not _is_next(mirror, batch.parts[0]):
            return False
        if mirror.repository != batch.repository:
            return True
        batch.parts = [replace(part, approval=approvals.renewed(mirror.session, part.approval)) for part in batch.parts]
        landing = batch.parts[: batch.passing]
        if not all(_may_land(mirror, part) for part in landing):
            return True
        if landing:
            try:
                landings.land(mirror, landing, batch.reports.get(batch.passing))
            except BaseMoved:
                mirror.fetch()
                return False
        if trouble := batch.troubles.get(batch.passing + 1):
            part = batch.parts[batch.passing]
            approvals.set_aside(mirror.session, part.approval, landings.pull_of(mirror, part), trouble)
        report = batch.reports.get(batch.passing + 1)
        if report and report.failure and _is_next(mirror, culprit := batch.parts[batch.passing]):
            tip, is_held = (
                mirror.require(lane.branch),
                forge_queues.hold_behind(mirror, culprit.approval, "fails the checks"),
            )
            if not is_held and (landing or tip == culprit.before):
                _blame(mirror, replace(culprit, before=tip), report, batch.red)
    return True


def _look_again(mirror: Mirror, batch: _Batch) -> None:
    """The fetch comes last, since a forge would merge on top of a push that follows it."""
    first = batch.parts[0]
    if (pull := landings.pull_of(mirror, first)).url:
        was_just_read = first.approval.is_awaited and first.approval.approved > instant(mirror.session.now - _JUST_NOW)
        if was_just_read and not mirror.repository.checks:
            return
        repository_refresh.refreshed(mirror, pull)
    _catch_up(mirror)


def _is_next(mirror: Mirror, part: Part) -> bool:
    """Whether the branch is what it was merged on. A forge makes commits of its own, so there the tree decides."""
    tip = mirror.tip(part.approval.branch)
    if not (tip and mirror.repository.is_hosted):
        return tip == part.before
    future = forge_queues.future_tip(mirror, part.approval.branch)
    return mirror.objects.commit(future).tree_id == mirror.objects.commit(part.before).tree_id


def _may_land(mirror: Mirror, part: Part) -> bool:
    """A forge's own checks still bind."""
    session, approval, pull = mirror.session, part.approval, landings.pull_of(mirror, part)
    if not _standing(mirror, approval) or merge_waits.obstacle(session, approval):
        return False
    if failed := [check.name for check in pull.checks if check.outcome is CheckOutcome.FAILED]:
        error = Refused(f"checks failed on {pull.name}: {', '.join(failed)}")
        # Another thread may have sent the task back for it since this session began.
        is_told = repository_events.is_waiting(session, pull, f"failed {pull.head_commit}") or Session.run(
            session.workspace, DAEMON, lambda now: bool(approvals.change_since(now, approval, pull))
        )
        approvals.refuse(session, approval, pull, error, is_told=is_told)
    elif pending := [check.name for check in pull.checks if check.outcome is CheckOutcome.PENDING]:
        approvals.hold(session, approval, Refused(f"checks are still running: {', '.join(pending)}"))
    else:
        return True
    return False


def _blame(mirror: Mirror, part: Part, report: CheckReport, red: RedBranch | None) -> None:
    session, pull = mirror.session, _standing(mirror, part.approval)
    if not (pull and report.failure):
        return
    excuse = red_branches.excuse(session, red, pull)
    with atomic(session.state):
        pull_checks.note(mirror, pull, report, excuse.text if excuse else None)
        if excuse:  # The branch may have passed since, and then nothing would end the hold.
            is_red = RED_BRANCHES.get(session.state, part.approval.board)
            approvals.set_step(session, part.approval, *((Step.HELD, excuse) if is_red else (Step.WAITING, None)))
        else:
            error, is_told = failures.of_check(mirror, pull, report.failure, part.before)
            approvals.refuse(session, part.approval, pull, error, is_told=is_told)
