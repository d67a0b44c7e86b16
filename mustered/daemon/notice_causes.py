"""Whether what a notice says is still so. One whose cause has gone leaves the inbox, whoever or whatever mended it.

A notice is known by its key, the `once` that it was told with. One that no rule here knows tells of an event, and stays
until it is read. A rule must hold whenever its notice would be told, or the two would take turns for ever.
"""

import re
from collections.abc import Callable

from propcache.api import cached_property

from mustered.code.checks import runner
from mustered.code.mirrors.mirror import Mirror
from mustered.code.reviews import review_reminders
from mustered.messaging import plan_notices, reminders
from mustered.messaging.services import Service
from mustered.model.boards import Stage
from mustered.model.forges import CheckOutcome
from mustered.model.members import Member
from mustered.model.problems import REPAIR_HINT
from mustered.model.routines import errand_of
from mustered.model.runs import Run, RunStatus
from mustered.model.times import instant, stamp
from mustered.runs import limits, queue
from mustered.store.conditions import filled, having
from mustered.store.git.objects import Objects
from mustered.store.index import lists, routines
from mustered.store.session import DAEMON, Session
from mustered.store.state import (
    approvals,
    item_activity,
    notices,
    outbox_messages,
    repositories,
    routine_firings,
    runs,
    sync_record,
)
from mustered.store.state.issue_syncs import LOOKS, PAIRINGS
from mustered.store.state.merge_queue import APPROVALS, PULL_CHECKS, RED_BRANCHES
from mustered.store.state.notices import Notice, NoticeKind
from mustered.store.state.records import PAUSES
from mustered.store.workspace import Workspace

_LOOK_SECONDS = 60.0
_IDLE_SECONDS = 3600.0
_COMMIT = "([0-9a-f]{40,64})"
_DAY = r"\d{4}-\d\d-\d\d"


def chore(workspace: Workspace) -> float:
    with Session.open(workspace, DAEMON) as session:
        return _LOOK_SECONDS if withdraw_outdated(session) else _IDLE_SECONDS


def withdraw_outdated(session: Session) -> bool:
    """Returns whether any notice is left that may yet be withdrawn."""
    judge, is_left = _Judge(session), False
    for member_id, notice in notices.unread_with_a_cause(session.state):
        verdict = judge.holds(member_id, notice)
        is_left |= bool(verdict)
        if verdict is False:
            notices.withdraw_one(session.state, notice)
    return is_left


class _Judge:
    """Takes the notices newest first."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._listed: set[tuple[str, str, str]] = set()

    def holds(self, member_id: str, notice: Notice) -> bool | None:
        session = self._session
        item = next(iter(session.view.matching(notice.item_id)), None) if notice.item_id else None
        if notice.item_id and (item is None or (not item.is_open and _has_moved(session, notice))):
            return False
        match notice.kind:
            case NoticeKind.PROBLEM:
                return self._is_unmended(member_id, notice)
            case NoticeKind.APPROVAL if not re.fullmatch(plan_notices.KEY, notice.key):
                return any(approval.id == notice.key for approval in approvals.pending(session.state))
            case NoticeKind.REVIEW:
                return bool(item.handed_off_by if item else session.view.count(lists.OPEN & filled("handed_off_by")))
            case NoticeKind.ASSIGNMENT:
                # A stand-in gets the notices of those who are away.
                theirs = (
                    member for member in session.view.members.values() if member.id == member_id or member.is_away
                )
                return any(_holds_work(session, member) for member in theirs)
        for pattern, rule in _ALERTS:
            if found := re.fullmatch(pattern, notice.key, re.DOTALL):
                return bool(rule(session, notice, *found.groups()))
        return None

    def _is_unmended(self, member_id: str, notice: Notice) -> bool:
        """Each edit of a file tells of its problems again, in place of the notices before."""
        if many := re.fullmatch(f"{_COMMIT} problem", notice.key):
            objects, head = Objects(self._session.workspace.git_dir), self._session.view.head
            paths = {path for path, _ in self._problems} if objects.has(many[1]) else set()
            return any(objects.blob(many[1], path) == objects.blob(head, path) for path in paths)
        one = re.fullmatch(r"(.*?) (?:[0-9a-f]{40,64}|None) (.*)", notice.key, re.DOTALL)
        if not one or (member_id, one[1], one[2]) in self._listed:
            return False
        self._listed.add((member_id, one[1], one[2]))
        return (one[1], one[2]) in self._problems

    @cached_property
    def _problems(self) -> set[tuple[str, str]]:
        return {(each.path, each.message) for each in self._session.view.problems() if each.fix != REPAIR_HINT}


def _holds_work(session: Session, member: Member) -> bool:
    return bool(session.view.count(having(assignee=member.handle) & ~having(stage=Stage.DONE)))


def _has_moved(session: Session, notice: Notice) -> bool:
    return item_activity.last(session.state, notice.item_id) > notice.created


def _is_paused(session: Session, _: Notice, key: str) -> bool:
    pause = PAUSES.get(session.state, key)
    return pause is not None and (pause.until is None or pause.until > instant(session.now))


def _is_failing(session: Session, notice: Notice, run_id: str) -> bool:
    run = runs.get(session.state, run_id)
    return bool(run and queue.agent_of(session, run) and _is_paused(session, notice, run.agent_id))


def _is_capped(session: Session, notice: Notice) -> bool:
    waiting = runs.find(session.state, RunStatus.QUEUED)
    if notice.key.startswith("item_runs_per_hour"):
        holds = (limits.holding(session, run) for run in waiting if f"{run.agent_id} {run.item_id}" in notice.key)
    else:
        unlike = {(run.agent_id, run.errand and run.id): run for run in waiting}
        holds = (limits.spent(session, run, starting=True) for run in unlike.values())
    return any(hold and hold.once == notice.key for hold in holds)


def _is_held(session: Session, notice: Notice) -> bool:
    about = {"item_id": notice.item_id} if notice.item_id else {}
    return bool(runs.count(session.state, RunStatus.HELD, **about))


def _is_stalled(session: Session, notice: Notice) -> bool:
    latest = runs.find(session.state, item_id=notice.item_id or "", newest=True, limit=5)
    return not (_has_moved(session, notice) or any((run.started or "") > notice.created for run in latest))


def _lacks_workers(session: Session, notice: Notice) -> bool:
    since = runs.started_since(session.state, notice.created)
    has_started = any(run.abilities.is_hosted for run in since)
    return bool(runs.count(session.state, RunStatus.QUEUED)) and not has_started


def _is_away(session: Session, _: Notice, until: str) -> bool:
    return any(member.is_away and member.away_until == until for member in session.view.members.values())


def _is_in_doubt(session: Session, _: Notice, since: str) -> bool:
    from mustered.automation.scheduler import waits_since

    return waits_since(session) == since


def _is_off_schedule(session: Session, _: Notice, key: str) -> bool:
    from mustered.automation.schedules.due_times import TIMERS

    timer = TIMERS.get(session.state, key)
    return bool(timer and (timer.trouble or timer.skips))


def _still_fails(session: Session, _: Notice, name: str, last_good: str) -> bool:
    good = routine_firings.last_completed(session.state, name)
    return bool(routines.defined(session.view, name)) and (good.id if good else "") == last_good


def _cannot_watch(session: Session, notice: Notice, name: str) -> bool:
    if not notice.text.partition(f"The sentry {name} ")[2].startswith("cannot watch"):
        return True
    latest = _latest_completed(session, name)
    verdicts = (runs.VERDICTS.get(session.state, run.id) for run in latest if (run.ended or "") > notice.created)
    return bool(routines.defined(session.view, name)) and not any(verdict and verdict.sentry for verdict in verdicts)


def _still_drifts(session: Session, _: Notice, name: str) -> bool:
    ended = (runs.VERDICTS.get(session.state, run.id) for run in _latest_completed(session, name))
    has_passed = any(verdict and all(grade.passed for grade in verdict.checks) for verdict in ended)
    return bool(routines.defined(session.view, name)) and not has_passed


def _latest_completed(session: Session, routine: str) -> list[Run]:
    return runs.find(session.state, RunStatus.COMPLETED, errand=errand_of(routine), newest=True, limit=1)


def _is_repointed(session: Session, _: Notice, name: str) -> bool:
    from mustered.automation.routines.routine_state import repointed

    return any(repointed(session, routine) for routine in routines.defined(session.view, name).values())


def _is_undelivered(session: Session, _: Notice, service: str, address: str) -> bool:
    return bool(outbox_messages.find(session.state, outbox_messages.Status.FAILED, service=service, address=address))


def _is_unheard(session: Session, _: Notice, service: str, since: str) -> bool:
    return Service(service).load().deaf_since(session.state) == since


def _is_out_of_step(session: Session, notice: Notice, board: str) -> bool:
    look = LOOKS.get(session.state, board)
    has_worked = look and not look.trouble and (look.when or "") > notice.created
    return PAIRINGS.get(session.state, board) is not None and not has_worked


def _is_unpaired(session: Session, _: Notice, board: str) -> bool:
    return board in session.view.boards and PAIRINGS.get(session.state, board) is None


def _has_proposals(session: Session, _: Notice) -> bool:
    from mustered.tracker.sync.proposals import list_proposals

    return bool(list_proposals(session).items)


def _is_out_of_reach(session: Session, _: Notice, repository_id: str, since: str) -> bool:
    from mustered.code.repository_watch import LOOKED

    looked = LOOKED.get(session.state, repository_id)
    is_attached = any(each.id == repository_id for each in repositories.REPOSITORIES.all(session.state).values())
    return bool(is_attached and looked and looked.trouble_since == since)


def _is_refused(session: Session, _: Notice) -> bool:
    from mustered.machines.browser import refused_addresses

    return bool(refused_addresses.waiting(session.state))


def _is_unreleased(session: Session, _: Notice, repository_id: str, number: str) -> bool:
    pull = repositories.get_pull(session.state, repository_id, int(number))
    return bool(pull and pull.is_open)


def _keeps_failing(session: Session, notice: Notice, url: str) -> bool:
    pulls = (pull for pull in repositories.pulls_of(session.state, notice.item_id or "") if pull.is_open)
    return any(check.outcome is CheckOutcome.FAILED for pull in pulls if str(pull.url) == url for check in pull.checks)


def _fails_own_checks(session: Session, notice: Notice, key: str) -> bool:
    is_open = any(
        pull.key == key and pull.is_open for pull in repositories.pulls_of(session.state, notice.item_id or "")
    )
    last = PULL_CHECKS.get(session.state, key)
    return is_open and not (last and last.report and not last.report.failure)


def _is_unqueued(session: Session, _: Notice, approved: str, key: str) -> bool:
    approval = APPROVALS.get(session.state, key)
    return bool(approval and not approval.is_queued and approval.approved == approved)


def _is_queued(session: Session, _: Notice, approved: str, key: str) -> bool:
    approval = APPROVALS.get(session.state, key)
    return bool(approval and approval.is_queued and approval.approved == approved)


def _cannot_check(session: Session, _: Notice, board: str) -> bool:
    repository = repositories.REPOSITORIES.get(session.state, board)
    return bool(repository and repository.checks and runner.obstacle(Mirror(session, repository)))


def _lacks_a_release(session: Session, _: Notice, item_id: str, number: str) -> bool:
    pulls = repositories.pulls_of(session.state, item_id)
    return not any(pull.is_release and (pull.is_open or pull.number > int(number)) for pull in pulls)


_ALERTS: tuple[tuple[str, Callable[..., object]], ...] = (
    (r"paused (.+) (?:on|after) \S+", _is_paused),
    (f"(rate limit) {_DAY}", _is_paused),
    (rf"spent (\S+) {_DAY}", _is_paused),
    (r"failing (r\w+)", _is_failing),
    (r"(?:item_runs_per_hour|(?:agent_)?daily_\w+) .*", _is_capped),
    (r"(?:expired|breaker) \S+|[0-9a-f]{40,64}", _is_held),
    (r"stalled \S+", _is_stalled),
    (r"workers \S+", _lacks_workers),
    (r"unreleased (\S+) (\d+)", _lacks_a_release),
    (
        r"unanswered (\S+) (\S+) \d+",
        lambda session, _, item_id, since: reminders.waits_since(session, item_id) == since,
    ),
    (plan_notices.KEY, lambda session, _, issue_id, since: plan_notices.waits_since(session, issue_id) == since),
    (review_reminders.KEY, lambda session, _, key, since: review_reminders.waits_since(session, key) == since),
    (r"away (.+) \S*", _is_away),
    (r"sync (\S+)", lambda session, _, since: sync_record.outage(session.state).since == since),
    (r"clock (\S+)", lambda session, _, looked: stamp(session.now) < looked),
    (r"schedules wait (\S+)", _is_in_doubt),
    (r"((?:recurring|routine|skill):.+) \S+", _is_off_schedule),
    (r"routine (.+?) failed \['?(\w*)'?\] .*", _still_fails),
    (r"routine .+ notes (r\w{7})", lambda session, _, run_id: not runs.VERDICTS.get(session.state, run_id)),
    (r"routine (.+) drift r\w{7}", _still_drifts),
    (r"routine (.+) [rf]\w{7}", _cannot_watch),
    (r"webhook (.+?) its webhook's .*", _is_repointed),
    (rf"undelivered (\S+) (\S+) {_DAY} .*", _is_undelivered),
    (rf"({'|'.join(Service)}) (\S+)", _is_unheard),
    (r"issues off (\S+) .*", _is_unpaired),
    (rf"issues (\S+) {_DAY} .*", _is_out_of_step),
    (r"proposal pull .*", _has_proposals),
    (r"repository (.+) (\S+)", _is_out_of_reach),
    (r"missing branch (\S+) \S+", lambda session, _, board: repositories.MISSING.get(session.state, board)),
    (r"approve (\S+) (\d+) \S+", _is_unreleased),
    (r"refused address \S+", _is_refused),
    (r"failing (https?://\S+)", _keeps_failing),
    (r"unqueued (\S+) (.+)", _is_unqueued),
    (r"set aside (\S+) (.+)", _is_queued),
    (r"failing checks (.+)", _fails_own_checks),
    (r"red (\S+) \S+", lambda session, _, board: RED_BRANCHES.get(session.state, board)),
    (rf"no checks (\S+) {_DAY}", _cannot_check),
)
"""By the pattern of its key. The rule gets the session, the notice and the pattern's groups."""
