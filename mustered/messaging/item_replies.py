"""A reply, in Telegram or Slack, to a message about an item is a comment on that item."""

from mustered.messaging import link_codes
from mustered.model.errors import Busy, MusteredError, NotFound
from mustered.model.items import ItemType
from mustered.model.members import Member
from mustered.model.names import new_id
from mustered.registry.action import check_text
from mustered.store.transaction import Transaction
from mustered.store.workspace import Workspace
from mustered.tracker.items import comments


def comment(workspace: Workspace, member: Member, item_id: str, body: str, *, once: str) -> str:
    """Returns what to tell the person. `once` names their message and gives the comment its id."""
    comment_id = new_id(source=once.encode())

    def write(tx: Transaction) -> str:
        item = next(iter(tx.view.matching(item_id)), None)
        if item is None:
            raise NotFound("that item was deleted")
        if comment_id in (comment.id for comment in tx.view.comments(item_id)):
            return f"Saved on {item.ref}."
        check_text({"your reply": body})
        tx.mask.refuse("your reply", body, by_agent=False)
        comments.write_comment(tx, item, body, comment_id)
        if item.type is ItemType.QUESTION and not item.is_open:
            return f"{item.ref} was answered already, so this is a comment on it."
        return f"{'Commented on' if tx.item_at(item.path).is_open == item.is_open else 'Answered'} {item.ref}."

    try:
        return Transaction.run(workspace, link_codes.caller_of(member), write)
    except Busy:
        raise  # The service is not told that the message arrived, so it comes again.
    except MusteredError as error:
        return f"Not saved: {error.message}."
