"""Chat in Telegram: what a linked person writes, other than about an item, is one conversation with the chat agent."""

from mustered.chat import conversations
from mustered.messaging import accounts, messages
from mustered.messaging.services import Service
from mustered.model.errors import MusteredError
from mustered.model.members import Member
from mustered.registry.action import check_text
from mustered.store.conditions import having
from mustered.store.disk.sqlite import atomic
from mustered.store.index import lists
from mustered.store.index.lists import Order
from mustered.store.session import Session
from mustered.store.state import chat_threads
from mustered.store.state.chat_threads import IN_TELEGRAM, Turn


def take(session: Session, member: Member, text: str, *, once: str) -> str | None:
    """Returns what to say at once. `once` names the message, and only the latest can come again."""
    db, place, address = session.state, IN_TELEGRAM + member.id, IN_TELEGRAM + once
    try:
        check_text({"your message": text})
        with atomic(db):
            thread = chat_threads.at(db, place)
            if not (thread and chat_threads.latest_turns(db, thread.id, 1)[0].address == address):
                conversations.write(session, member, text, thread, place, address)
    except MusteredError as error:
        return " ".join(filter(None, (f"Nothing was saved: {error.message}.", _unanswered(session, member))))
    return _unanswered(session, member)


def post(session: Session, turn: Turn, text: str, once: str) -> None:
    """To the chat that its writer has linked now."""
    if link := accounts.find(session.state, Service.TELEGRAM, turn.member_id):
        db, now = session.state, session.now
        messages.post(db, Service.TELEGRAM, link.address, text, once=once, now=now, member_id=turn.member_id)


def _unanswered(session: Session, member: Member) -> str | None:
    """They may have meant their message as an answer."""
    asked = lists.OPEN & having(assignee=member.handle, type="question")
    for question in lists.page(session.view, asked, Order.PLAN, 1):
        return f"{question.ref} still waits for you. To answer it, reply to my message about it."
    return None
