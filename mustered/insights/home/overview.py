"""What a person should look at first: what needs them, what the team is doing, and what that costs."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import TypeVar

from mustered.code.pulls import pull_requests
from mustered.code.pulls.pull_requests import PullShape
from mustered.insights.home import failures, needs, open_pulls, spend, visits
from mustered.insights.home.failures import FailureShape
from mustered.insights.home.needs import Needs
from mustered.insights.home.open_pulls import ReleaseAsk, ReviewAsk, Trouble
from mustered.insights.home.spend import AgentSpend, Cap
from mustered.model.frozen import frozen
from mustered.model.items import ItemShape, ItemType
from mustered.model.plans import Plan
from mustered.model.runs import Run, RunStatus
from mustered.model.steps import Step
from mustered.model.times import instant
from mustered.model.words import sentence
from mustered.registry.action import action
from mustered.rules.permissions import Permission
from mustered.runs import queue, run_actions
from mustered.runs.run_actions import ApprovalShape, RunShape
from mustered.runs.slots import Slots
from mustered.runs.steps import rows
from mustered.store.conditions import having
from mustered.store.index import lists, timeline
from mustered.store.index.lists import Order
from mustered.store.session import Session
from mustered.store.state import chat_threads, notices, runs
from mustered.store.state.runs import Usage
from mustered.tracker import shapes
from mustered.tracker.items import reads
from mustered.tracker.items.reads import NoticeShape
from mustered.tracker.plans import waiting_plans
from mustered.tracker.proposal_branches import Proposal
from mustered.tracker.shapes import PAGE, ItemDetail, Limit

T = TypeVar("T")
_CUT = ("questions", "reviews", "notices", "queued", "failed", "pulls", "merging", "agents", "work", "shipped")
"""The lists that `limit` cuts."""


@frozen
class TeamRun(RunShape):
    title: str
    """Its item's, or else its errand."""
    last_step: Step | None
    may_read: bool
    """It is not in someone else's chat."""


@frozen
class Overview:
    needs_total: int
    """The approvals, questions, plans, reviews, releases, proposals, held runs and other notices together."""
    approvals: Sequence[ApprovalShape]
    questions: Sequence[ItemDetail]
    plans: Sequence[Plan]
    reviews: Sequence[ReviewAsk]
    releases: Sequence[ReleaseAsk]
    proposals: Sequence[Proposal]
    held: Sequence[TeamRun]
    other_notices: Sequence[NoticeShape]
    """The unread ones, but for those that only tell of one of the above."""
    notices: Sequence[NoticeShape]
    """All the unread ones, as the inbox has them."""
    running: Sequence[TeamRun]
    queued: Sequence[TeamRun]
    """Longest waiting first. The next try at what has failed is told there."""
    failed: Sequence[FailureShape]
    pulls: Sequence[PullShape]
    """The open ones that no other list has, newest first."""
    merging: Sequence[PullShape]
    """The merge queues, in the order of landing."""
    merge_troubles: Sequence[Trouble]
    day: Usage
    week: Usage
    caps: Sequence[Cap]
    agents: Sequence[AgentSpend]
    """Those that ran in the last 24 hours, whichever is nearest to a cap first."""
    work: Sequence[ItemShape]
    since: str
    shipped: Sequence[ItemShape]
    questions_total: int
    plans_total: int
    held_total: int
    reviews_total: int
    other_notices_total: int
    notices_total: int
    running_total: int
    queued_total: int
    failed_total: int
    pulls_total: int
    merging_total: int
    agents_total: int
    work_total: int
    shipped_total: int


@action(Permission.PERSON, "GET /home")
def get_overview(session: Session, limit: Limit = PAGE) -> Overview:
    """What needs you, what runs, waits and has failed, the pull requests, spend, your work and what has shipped."""
    shapes.offset_of(None, limit)
    return gather(session, needs.of(session, needs.proposals_for(session)), dict.fromkeys(_CUT, limit))


def gather(session: Session, waiting: Needs, most: Mapping[str, int]) -> Overview:
    """`most` has the length of each list that is cut. Only what is listed is looked into."""

    def cut(name: str, found: Sequence[T]) -> Sequence[T]:
        return found[: most.get(name) or None]

    db, view, slots, since = session.state, session.view, Slots(session), visits.last(session)
    pulls, agents, day = open_pulls.of(session, waiting), spend.by_agent(session), spend.today(session)
    held = {(run.agent_id, run.item_id) for run in waiting.held}
    tries = (failures.unmended(session, run_id) for run_id in failures.last_tries(session))
    failed_runs = [run for run in tries if run and (run.agent_id, run.item_id) not in held]
    running = runs.find(db, RunStatus.RUNNING)
    queued, queued_total = runs.queued_but_retries(db, [run.id for run in failed_runs], most["queued"])
    questions = lists.page(view, needs.asked(session), Order.INBOX, most["questions"])
    work = reads.assigned(session, "me", most["work"], questions=False)
    shipped, shipped_total = _shipped(session, since, most["shipped"])
    return Overview(
        needs_total=waiting.total,
        approvals=run_actions.list_approvals(session).items,
        questions=[shapes.detail(view, item, PAGE) for item in questions],
        plans=[waiting_plans.plan_of(session, issue) for issue in cut("plans", waiting.plans)],
        reviews=[open_pulls.review_ask(session, each) for each in cut("reviews", waiting.reviews)],
        releases=[open_pulls.release_ask(session, pull) for pull in waiting.releases],
        proposals=waiting.proposals,
        held=_shown(session, cut("held", waiting.held)),
        notices=reads.shaped(session, notices.unread(db, session.actor, most["notices"])),
        other_notices=reads.shaped(session, notices.unread(db, session.actor, most["notices"], waiting.repeats)),
        running=_shown(session, cut("running", running), slots),
        queued=_shown(session, queued, slots),
        failed=cut(
            "failed", [*(failures.of_run(session, r, slots) for r in cut("failed", failed_runs)), *pulls.failed]
        ),
        pulls=[pull_requests.shape(session, pull) for pull in cut("pulls", pulls.others)],
        merging=[pull_requests.shape(session, pull) for pull in cut("merging", pulls.merging)],
        merge_troubles=open_pulls.troubles(session),
        day=day,
        week=runs.usage(db, instant(session.now - timedelta(days=7))),
        caps=spend.of_everyone(session, day),
        agents=cut("agents", agents),
        work=work.items,
        since=since,
        shipped=shipped,
        questions_total=len(waiting.question_ids),
        plans_total=len(waiting.plans),
        held_total=len(waiting.held),
        reviews_total=len(waiting.reviews),
        other_notices_total=waiting.notice_count,
        notices_total=notices.count(db, session.actor, read=False),
        running_total=len(running),
        queued_total=queued_total,
        failed_total=len(failed_runs) + len(pulls.failed),
        pulls_total=len(pulls.others),
        merging_total=len(pulls.merging),
        agents_total=len(agents),
        work_total=work.total,
        shipped_total=shipped_total,
    )


def _shown(session: Session, found: Sequence[Run], slots: Slots | None = None) -> list[TeamRun]:
    steps = rows.last_steps(session, (run for run in found if run.started))

    def shown(run: Run) -> TeamRun:
        item = queue.item_of(session, run)
        return TeamRun(
            **vars(run_actions.run_shape(session, run, slots)),
            title=item.marked_title if item else "A chat" if run.is_chat else sentence(run.subject),
            last_step=steps.get(run.id),
            may_read=chat_threads.may_read(session.state, session.me, run),
        )

    return [shown(run) for run in found]


def _shipped(session: Session, since: str, limit: int) -> tuple[Sequence[ItemShape], int]:
    with timeline.current(session.workspace, session.view) as history:
        moved = history.moved_since(since)
    ages = {item_id: age for age, item_id in enumerate(moved)}
    shipped = lists.picked("id", moved) & ~lists.OPEN & ~having(type=ItemType.QUESTION)
    total = session.view.count(shipped)
    return lists.latest_first(session.view, shipped, [ages], limit or total), total
