"""What needs a person. Home lists it, and every page counts it, so finding it reads as little as it can."""

import hashlib
from collections.abc import Iterator, Sequence
from enum import StrEnum
from itertools import islice
from urllib.parse import quote

from mustered.code.mirrors.mirror import Mirror
from mustered.code.pulls import approvers, pull_items
from mustered.code.reviews import gates
from mustered.code.reviews.gates import Awaited
from mustered.model.code import Pull
from mustered.model.frozen import frozen
from mustered.model.items import Item
from mustered.model.runs import Run, RunStatus
from mustered.model.words import sentence
from mustered.registry.action import action
from mustered.rules.permissions import Permission, allows
from mustered.runs import run_actions
from mustered.store.conditions import Condition, having
from mustered.store.index import lists
from mustered.store.index.lists import Order
from mustered.store.session import Session
from mustered.store.state import merge_queue, notices, repositories, runs
from mustered.store.state.approvals import Approval
from mustered.store.state.plans import CHANGE_REQUESTS
from mustered.store.state.repositories import REPOSITORIES
from mustered.tracker import shapes
from mustered.tracker.items import reads
from mustered.tracker.plans import waiting_plans
from mustered.tracker.proposal_branches import Proposal
from mustered.tracker.shapes import PAGE, Limit
from mustered.tracker.sync import proposals

_OF_HELD_RUNS = ("expired *", "breaker *", "[0-9a-f]" * 40 + "*")
_OF_RELEASES = "approve *"
"""The keys of the alerts that say again what is listed."""


class NeedKind(StrEnum):
    APPROVAL = "approval"
    QUESTION = "question"
    PLAN = "plan"
    REVIEW = "review"
    RELEASE = "release"
    PROPOSAL = "proposal"
    HELD = "held"
    NOTICE = "notice"


@frozen
class Need:
    id: str
    """The same for as long as it waits. A pull request's changes with its commit."""
    kind: NeedKind
    ref: str | None
    title: str
    page: str
    """Where in the web app it is answered."""


@frozen
class NeedList:
    items: Sequence[Need]
    total: int
    version: str
    """It changes whenever one comes or goes."""


@frozen
class Needs:
    approvals: Sequence[Approval]
    question_ids: Sequence[str]
    plans: Sequence[Item]
    reviews: Sequence[Awaited]
    releases: Sequence[Pull]
    proposals: Sequence[Proposal]
    held: Sequence[Run]
    item_ids: Sequence[str]
    """Of the items that are done with by answering one of these."""
    repeats: Condition
    """The notices that tell of one of these."""
    notice_count: int
    """Of the other unread ones."""

    @property
    def total(self) -> int:
        listed = (self.approvals, self.question_ids, self.plans, self.reviews, self.releases, self.proposals, self.held)
        return sum(map(len, listed)) + self.notice_count


@action(Permission.PERSON, "GET /home/needs")
def list_needs(session: Session, limit: Limit = PAGE) -> NeedList:
    """List what waits for you, one line each, as the web app's title counts it."""
    shapes.offset_of(None, limit)
    needs = of(session, proposals_for(session))
    return NeedList([*islice(_each(session, needs, limit), limit or None)], needs.total, version(session, needs))


def proposals_for(session: Session) -> list[Proposal]:
    return proposals.to_decide(session, proposals.list_proposals(session).items)


def of(session: Session, proposed: Sequence[Proposal]) -> Needs:
    """`proposed` is what `proposals_for` gives, which a server keeps between pages."""
    db, me = session.state, session.actor
    question_ids = lists.ids(session.view, asked(session))
    reviews, releases, held = gates.awaiting(session, me), _releases(session), runs.find(db, RunStatus.HELD)
    item_ids = [
        *question_ids,
        *lists.ids(session.view, lists.picked("ref", (each.ref for each in reviews))),
        *(item_id for pull in releases for item_id in repositories.items_of(db, pull, approves=True)),
    ]
    alerts = [*(_OF_HELD_RUNS if held else ()), *([_OF_RELEASES] if releases else ())]
    repeats = notices.calling_to(item_ids) | notices.keyed(*alerts)
    return Needs(
        approvals=run_actions.pending_approvals(session),
        question_ids=question_ids,
        plans=waiting_plans.put_to(session, me.handle),
        reviews=reviews,
        releases=releases,
        proposals=proposed,
        held=held,
        item_ids=item_ids,
        repeats=repeats,
        notice_count=notices.count(db, me, repeats, read=False),
    )


def version(session: Session, needs: Needs) -> str:
    marks = (
        [call.id for call in needs.approvals],
        [issue.id for issue in needs.plans],
        [run.id for run in needs.held],
        [(each.ref, each.pull.commit) for each in needs.reviews],
        [pull.key for pull in needs.releases],
        [each.name for each in needs.proposals],
        [each.id for each in notices.unread(session.state, session.actor, 1, needs.repeats)],
        sorted(needs.question_ids),
        needs.notice_count,
    )
    return hashlib.sha256(repr(marks).encode()).hexdigest()[:16]


def asked(session: Session) -> Condition:
    return lists.OPEN_QUESTIONS & having(assignee=session.actor.handle)


def _releases(session: Session) -> list[Pull]:
    """On a hosted forge, one waits for whoever has its task. One whose approver has left waits for an admin."""
    db, me, found = session.state, session.actor, {}
    for board, repository in REPOSITORIES.all(db).items():
        is_releasing = repository.has_releases and board in session.view.boards
        for pull in repositories.open_releases(db, repository.id) if is_releasing else ():
            if merge_queue.queued(db, pull) or not pull_items.of(session, pull):
                continue
            awaited = approvers.awaited(Mirror(session, repository), pull)
            tasks = lists.picked("id", repositories.items_of(db, pull, approves=True)) & lists.OPEN
            has_task = pull.url and session.view.count(tasks & having(assignee=me.handle))
            if me.handle in awaited or has_task or (not (awaited or pull.url) and allows(me, Permission.ADMIN)):
                found[pull.key] = pull
    return list(found.values())


def _each(session: Session, needs: Needs, limit: int) -> Iterator[Need]:
    db = session.state
    for call in needs.approvals:
        run = run_actions.run_shape(session, run_actions.named(session, call.run_id))
        title = f"{run.agent} asks to call {call.tool}"
        yield Need(f"approval {call.id}", NeedKind.APPROVAL, run.ref, title, f"/runs/{run.id}")
    for item in lists.page(session.view, asked(session), Order.INBOX, limit):
        yield Need(f"question {item.id}", NeedKind.QUESTION, item.ref, item.title, f"/items/{item.ref}")
    for item in needs.plans:
        sent_back = request.asked if (request := CHANGE_REQUESTS.get(db, item.id)) else ""
        page = f"/items/{item.ref}#approval"
        yield Need(f"plan {item.id} {sent_back}".strip(), NeedKind.PLAN, item.ref, item.marked_title, page)
    for review in needs.reviews:
        page = f"/items/{review.ref}/pulls/{review.pull.number}"
        yield Need(f"review {review.ref} {review.pull.commit}", NeedKind.REVIEW, review.ref, review.title, page)
    for pull in needs.releases:
        item = pull_items.of(session, pull)[0]
        page = f"/items/{item.ref}/pulls/{pull.number}"
        yield Need(f"release {pull.key}", NeedKind.RELEASE, item.ref, item.marked_title, page)
    for each in needs.proposals:
        yield Need(f"proposal {each.name}", NeedKind.PROPOSAL, None, each.title, f"/proposals/{quote(each.name)}")
    for held in needs.held:
        run = run_actions.run_shape(session, held)
        title = sentence(run.note or f"{run.agent} waits for a person", session.view.members)
        yield Need(f"held {run.id}", NeedKind.HELD, run.ref, title, f"/runs/{run.id}")
    for told in reads.shaped(session, notices.unread(db, session.actor, limit, needs.repeats)):
        page = told.page or (f"/items/{told.ref}" if told.ref else "/home")
        yield Need(f"notice {told.id} {told.created}", NeedKind.NOTICE, told.ref, told.text, page)
