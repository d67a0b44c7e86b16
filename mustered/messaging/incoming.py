"""What a message on any chat service does: a code links, a reply about an item is a comment, and the rest is chat."""

from collections.abc import Callable

from mustered.chat import conversations
from mustered.messaging import link_codes
from mustered.model.errors import Busy, MusteredError, NotFound, Refused
from mustered.model.frozen import frozen
from mustered.model.items import ItemType
from mustered.model.members import Member
from mustered.model.names import new_id
from mustered.registry.action import check_text
from mustered.store.disk.sqlite import atomic
from mustered.store.session import Caller, Session
from mustered.store.state import chat_threads
from mustered.store.state.chat_threads import Address
from mustered.store.transaction import Transaction
from mustered.store.workspace import Workspace
from mustered.tracker.items import comments


@frozen
class Sender:
    service: str
    account: str
    address: str
    """Where their alerts would go."""
    name: str
    member: Member | None
    """Whom the account is linked to."""


@frozen
class Received:
    sender: Sender
    id: str
    """The same each time that the service delivers this message."""
    text: str
    conversation: str
    """Messages that share this make one thread of chat."""
    asked_at: str
    """For the service's `reply_address`."""
    code: str | None = None
    item_id: str | None = None
    """What the message that it replies to was about."""


@frozen
class Words:
    """What each service says in its own way."""

    for_strangers: Callable[[Session], str]
    linked: Callable[[Session, Member], str]
    not_taken: Callable[[Session, MusteredError], str]


@frozen
class Answer:
    text: str
    is_rebuff: bool = False
    """Anyone at all can provoke it."""


def take(session: Session, message: Received, words: Words) -> Answer | None:
    """What to say at once. None where the chat agent will answer. For an item, call it outside `atomic`."""
    sender, member = message.sender, message.sender.member
    if message.code:
        try:
            member = link_codes.redeem(
                session, sender.service, message.code, sender.account, sender.address, sender.name
            )
        except Refused as refusal:
            return Answer(refusal.message, is_rebuff=True)
        return Answer(words.linked(session, member))
    if member is None:
        return Answer(words.for_strangers(session), is_rebuff=True)
    if message.item_id:
        once = f"{sender.service} {message.id}"
        return Answer(_comment(session.workspace, member, message.item_id, message.text, once))
    place, address = (str(Address(sender.service, where)) for where in (message.conversation, message.asked_at))
    try:
        check_text({"your message": message.text})
        with atomic(session.state):
            conversations.write(session, member, message.text, chat_threads.at(session.state, place), place, address)
    except MusteredError as error:
        return Answer(words.not_taken(session, error))
    return None


def _comment(workspace: Workspace, member: Member, item_id: str, body: str, once: str) -> str:
    """`once` gives the comment its id. A link proves who someone is, as a key does, so their role binds them."""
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
        return Transaction.run(workspace, Caller(member.handle, member.id), write)
    except Busy:
        raise  # The service is not told that the message arrived, so it comes again.
    except MusteredError as error:
        return f"Not saved: {error.message}."
