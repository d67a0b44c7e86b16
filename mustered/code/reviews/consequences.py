"""What a review does at once: a request for changes returns the task, and a person's verdict is recorded.

`review_news` wakes whoever has to answer, also of a review that no action wrote."""

from collections.abc import Sequence

from mustered.code.merge_queue import approvals
from mustered.model.code import Pull
from mustered.model.frozen import frozen
from mustered.model.items import Item
from mustered.model.reviews import Remark, Verdict
from mustered.rules.readiness import stopped_by
from mustered.rules.settle import Cause
from mustered.runs.reviews import verdicts
from mustered.store.disk.sqlite import atomic
from mustered.store.session import Session
from mustered.store.state import merge_queue
from mustered.store.transaction import Transaction
from mustered.tracker.items import edits, ranks


@frozen
class Sent:
    """What the caller has just said on a pull request."""

    item: Item
    pull: Pull
    review: Remark | None
    remarks: Sequence[Remark]
    """Line comments, replies, and the resolving or reopening of a thread."""

    @property
    def verdict(self) -> Verdict | None:
        return self.review.verdict if self.review else None


def in_the_commit(tx: Transaction, sent: Sent) -> None:
    """The remarks are written, and not yet committed. This may run more than once, and a refusal undoes them."""
    me, item = tx.actor, sent.item
    has_words = any(remark.text for remark in filter(None, (sent.review, *sent.remarks)))
    if stopped_by(item) and has_words and not me.is_agent and sent.verdict is not Verdict.APPROVED:
        tx.causes[item.id] = Cause(me.handle, commenter=me.handle)
    if sent.verdict is Verdict.CHANGES_REQUESTED and (not me.is_agent or item.assignee == me.handle):
        send_back(tx, item, sent.pull)


def after_the_commit(session: Session, sent: Sent) -> None:
    """The session shows the board with the remarks, and no lock is held."""
    if sent.review and sent.review.is_persons and sent.verdict is not Verdict.COMMENTED:
        with atomic(session.state):
            if sent.verdict is Verdict.APPROVED:
                verdicts.record_approval(session, sent.pull, sent.review.author, sent.review.commit)
            else:
                verdicts.record_request(session, sent.pull, sent.review.author, sent.review.commit)
                unqueue(session, sent.pull, sent.review)


def send_back(tx: Transaction, item: Item, pull: Pull) -> None:
    """Neither a release nor a revert is the work of the item's author."""
    if item.handed_off_by and item.is_open and not (pull.is_release or pull.reverts):
        board = tx.view.board(item.board)
        edits.change(tx, item, ranks.moved_to(item, board.working or board.start))


def unqueue(session: Session, pull: Pull, request: Remark) -> None:
    """The queue's own chore takes it out of a forge's queue."""
    if approval := merge_queue.queued(session.state, pull):
        approvals.overrule(session, approval, f"{request.author} requested changes", request.author)
