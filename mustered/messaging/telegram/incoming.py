"""What a message to the bot means: a code links a chat, a reply about an item is a comment, and the rest is chat."""

import re
from typing import Any

from mustered.messaging import accounts, item_replies, link_codes, messages
from mustered.messaging.services import Service
from mustered.messaging.telegram import telegram_chat
from mustered.messaging.telegram.api import Bot
from mustered.model.errors import Refused
from mustered.store.session import DAEMON, Session
from mustered.store.state import outbox_messages
from mustered.store.workspace import Workspace

Incoming = dict[str, Any]
"""The Bot API's Message."""

_CODE = re.compile(rf"/start\s+(\S+)|({link_codes.CODE})", re.IGNORECASE | re.ASCII)
_FOR_STRANGERS = "This chat is not linked. Get a code in Mustered under Settings → Alerts, and send it here."
_HELP = (
    "To answer a question or comment on an item, reply to my message about it. Anything else goes to the chat agent, "
    "and /NAME straight to that skill. /stop unlinks this chat."
)


def handle(workspace: Workspace, bot: Bot, message: Incoming) -> None:
    """Handling a message again, as after a crash, changes nothing."""
    if message["chat"]["type"] != "private":
        return
    with Session.open(workspace, DAEMON) as session:
        member = link_codes.member_of(session, Service.TELEGRAM, str(message["from"]["id"]))
        text, is_reply = message.get("text", "").strip(), "reply_to_message" in message
        item_id = _item_replied_to(session, message) if member and is_reply else None
        if (code := _CODE.fullmatch(text)) and not (member and is_reply):
            _link(session, message, code[1] or code[2])
        elif member is None:
            _tell_stranger(session, message, _FOR_STRANGERS)
        elif text == "/stop" and (link := accounts.find(session.state, Service.TELEGRAM, member.id)):
            accounts.remove(session.state, link)
            _answer(session, message, "Unlinked. You get no more alerts here.")
        elif text in ("/start", "/help"):
            _answer(session, message, _HELP)
        elif not text:
            _answer(session, message, "Nothing was saved: I take only text. Attach files on the item's page.", item_id)
        elif item_id:
            said = item_replies.comment(
                workspace, member, item_id, _body(message), once=f"telegram {_name(bot, message)}"
            )
            _answer(session, message, said, item_id)
        elif at_once := telegram_chat.take(session, member, _body(message), once=_name(bot, message)):
            _answer(session, message, at_once)


def refuse_edit(workspace: Workspace, message: Incoming) -> None:
    """An agent may have acted on the first text already, and its writer must not take it for changed."""
    with Session.open(workspace, DAEMON) as session:
        is_own = message["chat"]["type"] == "private" and "text" in message
        if is_own and link_codes.member_of(session, Service.TELEGRAM, str(message["from"]["id"])):
            chat, once = str(message["chat"]["id"]), f"edit {message['message_id']} {message.get('edit_date')}"
            text = "Your edit was not saved, and the first text stands. To correct it, send another reply or message."
            messages.post(session.state, Service.TELEGRAM, chat, text, once=once, now=session.now, courtesy=True)


def _link(session: Session, message: Incoming, code: str) -> None:
    sender = message["from"]
    name = f"@{sender['username']}" if "username" in sender else sender["first_name"]
    try:
        member = link_codes.redeem(session, Service.TELEGRAM, code, str(sender["id"]), str(message["chat"]["id"]), name)
    except Refused as refusal:
        _tell_stranger(session, message, refusal.message)
    else:
        _answer(session, message, f"Linked. You are {member.handle} in {session.view.settings.name}. {_HELP}")


def _item_replied_to(session: Session, message: Incoming) -> str | None:
    """A message whose receipt was lost or is still on its way has no id here, and is known by its text."""
    chat, earlier = str(message["chat"]["id"]), message["reply_to_message"]
    by_id = outbox_messages.item_of(session.state, Service.TELEGRAM, chat, message_id=str(earlier["message_id"]))
    return by_id or outbox_messages.item_of(session.state, Service.TELEGRAM, chat, text=earlier.get("text"))


def _body(message: Incoming) -> str:
    hidden_links = [entity["url"] for entity in message.get("entities", ()) if entity["type"] == "text_link"]
    return "\n\n".join((message["text"], *hidden_links))


def _name(bot: Bot, message: Incoming) -> str:
    return f"{bot.id} {message['chat']['id']} {message['message_id']}"


def _answer(session: Session, message: Incoming, text: str, item_id: str | None = None) -> None:
    chat, asked = str(message["chat"]["id"]), str(message["message_id"])
    options: dict[str, Any] = {"thread": asked, "item_id": item_id, "courtesy": True}
    messages.post(session.state, Service.TELEGRAM, chat, text, once=f"answer {asked}", now=session.now, **options)


def _tell_stranger(session: Session, message: Incoming, text: str) -> None:
    """Anyone can write to a bot, so each of them hears each thing at most once a minute."""
    chat, once = str(message["chat"]["id"]), f"{session.now:%F %R} {text}"
    messages.post(session.state, Service.TELEGRAM, chat, text, once=once, now=session.now, courtesy=True)
