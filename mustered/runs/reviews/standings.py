"""Where a pull request stands with people, and so whether an agent's merge of it may land."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from mustered.files.paths import Kind
from mustered.model.code import Pull
from mustered.model.items import Item
from mustered.model.merge_queue import Approval
from mustered.model.review_gates import ReviewStanding, ReviewWait
from mustered.model.reviews import Thread
from mustered.model.times import instant
from mustered.model.words import counted, some_of
from mustered.runs import limits
from mustered.runs.reviews import required_approvals, verdicts
from mustered.store.session import Session
from mustered.store.state import repositories
from mustered.tracker.reviews import remarks

DRAFT_HOLD = timedelta(minutes=30)


def of(session: Session, pull: Pull) -> ReviewStanding:
    ids = repositories.items_of(session.state, pull) if pull.is_open else []
    if not (item := next((item for item_id in ids for item in session.view.matching(item_id)), None)):
        return ReviewStanding()
    requested, reason = list(verdicts.requests(session, pull)), required_approvals.reason(session, pull)
    approved = [each.person for each in verdicts.approvals(session, pull) if each.person not in requested]
    threads = remarks.unanswered(session, pull)
    waits = (
        _for_answers(item, threads),
        _for_requests(item, requested),
        _for_approval(session, item, reason) if reason and not approved else None,
        for_drafts(session, item, pull),
        _for_loose_files(session, item),
    )
    return ReviewStanding(
        approved,
        requested,
        len(threads),
        bool(reason) and not approved,
        reason,
        None if pull.is_release else next(filter(None, waits), None),
    )


def wait_of(session: Session, approval: Approval) -> ReviewWait | None:
    """What holds a queued merge. A person's own is known by its sign-off, since a commit can change a role."""
    pull = repositories.get_pull(session.state, approval.repository, approval.number)
    if not (pull and approval.is_queued):
        return None
    is_a_persons = any(each.member_id == approval.approver_id for each in verdicts.approvals(session, pull))
    return None if is_a_persons else of(session, pull).wait


def for_drafts(session: Session, item: Item, pull: Pull) -> ReviewWait | None:
    """A person who is in the middle of a review should not find the pull request merged."""
    since = instant(session.now - DRAFT_HOLD)
    fresh = [kept for kept in remarks.drafts(session, pull) if kept.touched > since and kept.remark.is_persons]
    if not fresh:
        return None
    people = tuple(dict.fromkeys(kept.remark.author for kept in fresh))
    until = instant(datetime.fromisoformat(max(kept.touched for kept in fresh)) + DRAFT_HOLD)
    text = f"it waits until {limits.clock_time(session, until)} for the review that {some_of(people)} began"
    return ReviewWait(text, f"send that review or delete its drafts; or: mustered pr merge {item.ref}", people, until)


def _for_answers(item: Item, threads: Sequence[Thread]) -> ReviewWait | None:
    text = f"it waits for an answer in {counted(len(threads), 'thread')}"
    return ReviewWait(text, f"reply, or resolve it; or: mustered pr threads {item.ref}", ()) if threads else None


def _for_requests(item: Item, people: Sequence[str]) -> ReviewWait | None:
    text = f"it waits for the approval of {some_of(people)}, who asked for changes"
    fix = f"they approve it, or any person merges it; or: mustered pr review {item.ref} --approve"
    return ReviewWait(text, fix, tuple(people)) if people else None


def _for_approval(session: Session, item: Item, reason: str) -> ReviewWait:
    person = required_approvals.asked(session, item)
    text = f"it waits for a person's approval, since {reason}"
    fix = f"any person can approve it in a review; or: mustered pr review {item.ref} --approve"
    return ReviewWait(text, fix, (person.handle,) if person else ())


def _for_loose_files(session: Session, item: Item) -> ReviewWait | None:
    """The daemon adopts one within a moment, unless it cannot be read."""
    for file in (file for key in (item.id, item.ref) for file in session.view.files(Kind.LOOSE_REVIEW, key)):
        return ReviewWait(f"it waits until the review in {file.path} has been read", "mustered check", ())
    return None
