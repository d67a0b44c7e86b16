"""What a review or a line comment sets off."""

from collections.abc import Sequence

from mustered.model.code import Pull
from mustered.model.frozen import frozen
from mustered.model.items import Item
from mustered.model.reviews import Remark, Verdict
from mustered.store.session import Session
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


def in_the_commit(tx: Transaction, sent: Sent) -> None:
    """The remarks are written, and not yet committed. This may run more than once, and a refusal undoes them."""
    if sent.review and sent.review.verdict is Verdict.CHANGES_REQUESTED and sent.item.handed_off_by:
        board = tx.view.board(sent.item.board)
        edits.change(tx, sent.item, ranks.moved_to(sent.item, board.working or board.start))


def after_the_commit(session: Session, sent: Sent) -> None:
    """The session shows the board with the remarks, and no lock is held."""
