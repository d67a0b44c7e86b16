"""Reading a message to the bot, and answering it."""

import re
from contextlib import suppress
from typing import Any

from mustered.messaging import accounts, incoming, link_codes, messages
from mustered.messaging.incoming import Answer, Received, Sender, Words
from mustered.messaging.telegram import api, outgoing
from mustered.messaging.telegram.api import Bot
from mustered.messaging.telegram.outgoing import NAME
from mustered.model.errors import MusteredError
from mustered.model.members import Member
from mustered.store.conditions import having
from mustered.store.index import lists
from mustered.store.index.lists import Order
from mustered.store.session import DAEMON, Session
from mustered.store.state import chat_threads, outbox_messages
from mustered.store.state.chat_threads import Address
from mustered.store.workspace import Workspace

Message = dict[str, Any]
"""The Bot API's Message."""

_CODE = re.compile(rf"/start\s+(\S+)|({link_codes.CODE})", re.IGNORECASE | re.ASCII)
_COMMANDS = ("/start", "/help", "/stop")
_FOR_STRANGERS = "This chat is not linked. Get a code in Mustered under Settings → Alerts, and send it here."
_HELP = (
    "To answer a question or comment on an item, reply to my message about it. Anything else goes to the chat agent, "
    "and /NAME straight to that skill. /stop unlinks this chat."
)
_WORDS = Words(
    for_strangers=lambda _: _FOR_STRANGERS,
    linked=lambda session, member: f"Linked. You are {member.handle} in {session.view.settings.name}. {_HELP}",
    not_taken=lambda _, error: f"Nothing was saved: {error.message}.",
)


def handle(workspace: Workspace, bot: Bot, message: Message) -> None:
    """Handling a message again, as after a crash, changes nothing."""
    if message["chat"]["type"] != "private":
        return
    with Session.open(workspace, DAEMON) as session:
        received = _read(session, bot, message)
        if answer := _answer_to(session, received, message.get("text", "").strip()):
            _say(session, message, answer, received.item_id)


def press(workspace: Workspace, query: dict[str, Any]) -> None:
    """A bot's private chat with someone has their own id."""
    who, under = str(query["from"]["id"]), query.get("message", {}).get("message_id")
    with Session.open(workspace, DAEMON) as session:
        sender = Sender(NAME, who, who, "", accounts.member_of(session, NAME, who))
        once, thread = f"press {query['id']}", str(under) if under else None
        incoming.take_press(session, outgoing, sender, query.get("data", ""), once=once, thread=thread)
        with suppress(MusteredError):  # It only stops the button's spinner, and is refused for an old press.
            bot, token = api.connected(session.state)
            api.call(bot.url, token, "answerCallbackQuery", callback_query_id=query["id"])


def refuse_edit(workspace: Workspace, message: Message) -> None:
    """An agent may have acted on the first text already, and its writer must not take it for changed."""
    with Session.open(workspace, DAEMON) as session:
        is_own = message["chat"]["type"] == "private" and "text" in message
        if is_own and accounts.member_of(session, NAME, str(message["from"]["id"])):
            chat, once = str(message["chat"]["id"]), f"edit {message['message_id']} {message.get('edit_date')}"
            text = "Your edit was not saved, and the first text stands. To correct it, send another reply or message."
            messages.post(session.state, outgoing, chat, text, once=once, now=session.now, courtesy=True)


def _read(session: Session, bot: Bot, message: Message) -> Received:
    """All that a person writes, other than about an item, is one conversation."""
    who, chat = message["from"], str(message["chat"]["id"])
    member = accounts.member_of(session, NAME, str(who["id"]))
    name = f"@{who['username']}" if "username" in who else who.get("first_name", "")
    is_members_reply, text = member and "reply_to_message" in message, message.get("text", "")
    code = None if is_members_reply else _CODE.fullmatch(text.strip())
    hidden_links = [entity["url"] for entity in message.get("entities", ()) if entity["type"] == "text_link"]
    key = f"{bot.id} {chat} {message['message_id']}"
    return Received(
        Sender(NAME, str(who["id"]), chat, name, member),
        key,
        "\n\n".join((text, *hidden_links)),
        conversation=member.id if member else "",
        asked_at=key,
        code=(code[1] or code[2]) if code else None,
        item_id=_item_replied_to(session, message) if is_members_reply and text.strip() not in _COMMANDS else None,
    )


def _answer_to(session: Session, received: Received, typed: str) -> Answer | None:
    member = received.sender.member
    if member and typed == "/stop" and (link := accounts.find(session.state, NAME, member.id)):
        accounts.remove(session.state, link)
        return Answer("Unlinked. You get no more alerts here.")
    if member and typed in ("/start", "/help"):
        return Answer(_HELP)
    if member and not typed:
        return Answer("Nothing was saved: I take only text. Attach files on the item's page.")
    answer = None if _is_in_chat(session, received) else incoming.take(session, received, _WORDS)
    if member and not (received.code or received.item_id) and (reminder := _unanswered(session, member)):
        return Answer(f"{answer.text} {reminder}" if answer else reminder)
    return answer


def _is_in_chat(session: Session, received: Received) -> bool:
    """Only the latest message can come again."""
    thread = chat_threads.at(session.state, str(Address(NAME, received.conversation)))
    latest = chat_threads.latest_turns(session.state, thread.id, 1) if thread else []
    return any(turn.address == str(Address(NAME, received.asked_at)) for turn in latest)


def _unanswered(session: Session, member: Member) -> str | None:
    """They may have meant their message as an answer."""
    asked = lists.OPEN & having(assignee=member.handle, type="question")
    for question in lists.page(session.view, asked, Order.PLAN, 1):
        return f"{question.ref} still waits for you. To answer it, reply to my message about it."
    return None


def _item_replied_to(session: Session, message: Message) -> str | None:
    """A message whose receipt was lost or is still on its way has no id here, and is known by its text."""
    chat, earlier = str(message["chat"]["id"]), message["reply_to_message"]
    by_id = outbox_messages.item_of(session.state, NAME, chat, message_id=str(earlier["message_id"]))
    return by_id or outbox_messages.item_of(session.state, NAME, chat, text=earlier.get("text"))


def _say(session: Session, message: Message, answer: Answer, item_id: str | None) -> None:
    db, now, chat, asked = session.state, session.now, str(message["chat"]["id"]), str(message["message_id"])
    if answer.is_rebuff:  # Anyone can write to a bot, so each of them hears each thing at most once a minute.
        messages.post(db, outgoing, chat, answer.text, once=f"{now:%F %R} {answer.text}", now=now, courtesy=True)
    else:
        once = f"answer {asked}"
        messages.post(db, outgoing, chat, answer.text, once=once, now=now, thread=asked, item_id=item_id, courtesy=True)
