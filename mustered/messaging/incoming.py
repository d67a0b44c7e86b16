"""What a message on any chat service does: a code links, a reply about an item is a comment, and the rest is chat."""

from collections.abc import Callable
from functools import partial

from mustered.chat import conversations
from mustered.messaging import buttons, link_codes, messages
from mustered.messaging.protocol import ASIDE, Sending
from mustered.model.errors import Busy, Conflict, MusteredError, NotFound, Refused
from mustered.model.frozen import frozen
from mustered.model.items import ItemType
from mustered.model.members import Member
from mustered.model.names import new_id
from mustered.registry.action import check_text
from mustered.rules.permissions import Permission, require
from mustered.store.disk.sqlite import atomic
from mustered.store.session import Caller, Session
from mustered.store.state import chat_threads, outbox_messages
from mustered.store.state.chat_threads import Address
from mustered.store.transaction import Transaction
from mustered.store.workspace import Workspace
from mustered.tracker import plan_approvals
from mustered.tracker.items import comments, questions
from mustered.tracker.plans import waiting_plans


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


def take_press(
    session: Session, service: Sending, sender: Sender, value: str, *, once: str, thread: str | None
) -> None:
    """A press of a button. One that comes again, as after a crash, changes nothing."""
    db, member, item_id = session.state, sender.member, buttons.item_of(value)
    say = partial(messages.post, db, service, sender.address, once=once, now=session.now)
    if member is None:
        say("Nothing was saved, since this account is not linked to a member.", thread=thread, courtesy=True)
        return
    if outbox_messages.find(db, service=sender.service, address=sender.address, key=once):
        return

    def work(tx: Transaction) -> str:
        require(tx.actor, Permission.PERSON, "decide that")
        return buttons.press(tx, value)

    try:
        text = Transaction.run(session.workspace, Caller(member.handle, member.id), work)
    except Busy:
        raise
    except MusteredError as error:
        text = f"Not saved: {error.message}."
        is_outdated = isinstance(error, Conflict) and buttons.is_for_a_plan(value)
        for issue in session.view.matching(item_id) if is_outdated else ():
            plan, offered = buttons.plan_message(session, issue, service)
            say(f"{text} It now reads:\n\n{plan}", member_id=member.id, item_id=item_id, buttons=offered)
    say(text, thread=thread, member_id=member.id, item_id=item_id)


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
        is_aside = body.lstrip().lower().startswith(ASIDE)
        text = body.lstrip()[len(ASIDE) :].lstrip() if is_aside else body
        if item.is_open and not (is_aside or item.parent) and waiting_plans.held_steps(tx, item):
            sent = plan_approvals.send_back(tx, str(item.name), text, comment_id)
            return f"{sent.message}. Nothing was approved: that takes the button."
        if item.type is ItemType.QUESTION and item.is_open and not (is_aside or item.created_by == member.handle):
            questions.write_answer(tx, item, text, comment_id)
        else:
            comments.write_comment(tx, item, text, comment_id, keep_open=is_aside)
        if item.type is ItemType.QUESTION and not item.is_open:
            return f"{item.ref} was answered already, so this is a comment on it."
        return f"{'Commented on' if tx.item_at(item.path).is_open == item.is_open else 'Answered'} {item.ref}."

    try:
        return Transaction.run(workspace, Caller(member.handle, member.id), write)
    except Busy:
        raise  # The service is not told that the message arrived, so it comes again.
    except MusteredError as error:
        return f"Not saved: {error.message}."
