"""Reading a message from Slack. Nothing here uses the network, so Slack has its answer at once."""

import re
from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any

from mustered.chat import skills
from mustered.messaging import accounts, incoming, link_codes, messages
from mustered.messaging.incoming import Received, Sender, Words
from mustered.messaging.slack import outgoing, slack_text
from mustered.messaging.slack.installation import COMMAND, Installation
from mustered.messaging.slack.outgoing import NAME
from mustered.model.errors import MusteredError, NotFound
from mustered.model.members import Member
from mustered.store.disk.sqlite import atomic, get_meta
from mustered.store.session import Session
from mustered.store.state import chat_threads, outbox_messages, slack_messages
from mustered.store.state.chat_threads import Address
from mustered.tracker.team.keys import SERVER_URL

_WRITTEN = (None, "thread_broadcast", "file_share")
"""The subtypes of a new message by a person."""
_CODE = re.compile(rf"(?:link\s+)?[`*]*({link_codes.CODE})[`*.]*", re.IGNORECASE)
_QUOTED_SKILL = re.compile(r"^`(/[^`\n]+)`")


def message(session: Session, app: Installation, event: Mapping[str, Any]) -> None:
    user, channel, written = event.get("user"), event["channel"], event.get("text") or ""
    is_by_a_person = user and user not in (app.bot_user, "USLACKBOT") and not event.get("bot_id")
    if not is_by_a_person or event.get("subtype") not in _WRITTEN or "edited" in event:
        return
    user, is_direct = str(user), channel.startswith("D")
    parent = event.get("thread_ts") or (None if is_direct else event["ts"])
    place, person = user if is_direct else f"{channel} {parent}", accounts.member_of(session, NAME, user)
    mention = rf"<@{re.escape(app.bot_user)}(?:\|[^>]*)?>"
    if not (is_direct or re.search(mention, written) or _goes_on(session, place, person, written)):
        return
    text = _readable(session, app, re.sub(rf"^\s*{mention}[\s,:]*", "", written))
    db, key = session.state, f"{channel} {event['ts']}"
    item_id = outbox_messages.item_of(db, NAME, user, message_id=parent) if person and is_direct else None
    code = _CODE.fullmatch(text) if is_direct and not item_id else None
    sender = Sender(NAME, user, user, event.get("user_profile", {}).get("real_name", ""), person)
    received = Received(sender, key, text, place, f"{channel} {parent or ''}", code[1] if code else None, item_id)
    # A comment is a commit, which its id keeps from being made twice.
    with nullcontext() if item_id else atomic(db):
        if (item_id or slack_messages.is_new(db, key, session.now)) and (answer := _take(session, received)):
            whose: dict[str, Any] = {"member_id": person.id} if person else {"courtesy": True}
            messages.post(db, outgoing, channel, answer, once=key, now=session.now, thread=parent, **whose)


def command(session: Session, app: Installation, sent: Mapping[str, Any]) -> str:
    """Returns what only its writer sees. The reply is a direct message, since the app may not be in that channel."""
    user, text = sent["user_id"], _readable(session, app, sent.get("text") or "")
    if text.split()[:1] and any(each.name == text.split()[0].lower() for each in skills.list_playbooks(session).items):
        text = f"/{text}"
    sender = Sender(NAME, user, user, "", accounts.member_of(session, NAME, user))
    with atomic(session.state):
        is_new = slack_messages.is_new(session.state, sent["trigger_id"], session.now)
        answer = is_new and _take(session, Received(sender, sent["trigger_id"], text, user, user))
    return answer or f"{text}\nThe answer comes as a direct message from @{app.bot_name}."


def press(session: Session, sent: Mapping[str, Any]) -> None:
    """Buttons are only on direct messages, so the answer goes to the person, in that message's thread."""
    user, pressed = sent["user"]["id"], sent["actions"][0]
    sender = Sender(NAME, user, user, "", accounts.member_of(session, NAME, user))
    once, thread = f"press {pressed['action_ts']}", sent["container"].get("message_ts")
    incoming.take_press(session, outgoing, sender, pressed.get("value", ""), once=once, thread=thread)


def _goes_on(session: Session, place: str, person: Member | None, written: str) -> bool:
    """Someone who has asked in a thread needs no second mention, unless they turn to someone else."""
    thread = chat_threads.at(session.state, str(Address(NAME, place))) if person and "<@" not in written else None
    return bool(person and thread and person.id in chat_threads.people(session.state, thread.id))


def _readable(session: Session, app: Installation, written: str) -> str:
    def name_of(user: str) -> str:
        member = accounts.member_of(session, NAME, user)
        return member.handle if member else app.bot_name if user == app.bot_user else user

    return _QUOTED_SKILL.sub(r"\1", slack_text.from_slack(written, name_of).replace("\0", "").strip())


def _take(session: Session, received: Received) -> str | None:
    """Returns what to say at once, where the agent does not get the message."""
    if received.sender.member and not received.item_id and received.text.lower() in ("", "help"):
        return _help(session)
    answer = incoming.take(session, received, Words(_for_strangers, _linked, _not_taken))
    return answer.text if answer else None


def _for_strangers(session: Session) -> str:
    page = f"{get_meta(session.state, SERVER_URL) or ''}/settings/alerts"
    return f"I work only for members who linked their Slack account. Get a code at {page} and send it to me directly."


def _linked(session: Session, member: Member) -> str:
    return f"You are linked as {member.handle} of {session.view.settings.name}. {_help(session)}"


def _not_taken(session: Session, error: MusteredError) -> str:
    return f"I cannot take this: {error.message}." + (f" {_help(session)}" if isinstance(error, NotFound) else "")


def _help(session: Session) -> str:
    names = ", ".join(each.name for each in skills.list_playbooks(session).items[:50]) or "none yet"
    return (
        "Ask me anything. To go straight to a skill, mention me and write /NAME, "
        f"or use {COMMAND} NAME, since Slack keeps a message that starts with a slash for itself. The skills: {names}."
    )
