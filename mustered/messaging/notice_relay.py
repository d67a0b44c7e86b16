"""Passing notices on from a person's inbox to their linked chat accounts, without flooding them."""

import re
from collections.abc import Sequence
from datetime import timedelta

from mustered.messaging import accounts, buttons, messages, plan_notices
from mustered.messaging.accounts import Link
from mustered.messaging.protocol import ASIDE
from mustered.messaging.services import Service, sending
from mustered.model.items import Item, ItemType
from mustered.model.times import instant
from mustered.model.words import counted
from mustered.rules import choice_lists
from mustered.rules.change_descriptions import shorten
from mustered.store.disk.sqlite import atomic, get_meta
from mustered.store.session import Session
from mustered.store.state import notices, outbox_messages
from mustered.store.state.notices import Notice
from mustered.store.state.outbox_messages import Button
from mustered.tracker.team.keys import SERVER_URL

_MOST_AT_ONCE = 5
_MOST_IN_A_WINDOW = 10
_MOST_WITH_URGENT = 20
_WINDOW = timedelta(minutes=10)
_QUESTION_CHARS = 3000
_LINE_CHARS = 200


def relay(session: Session) -> bool:
    """Returns whether any notice is held back for later."""
    db = session.state
    if not notices.unrelayed(db):
        return False
    with atomic(db):
        held = [_relay_for(session, member_id, found) for member_id, found in notices.unrelayed(db).items()]
    return any(held)


def _relay_for(session: Session, member_id: str, found: list[Notice]) -> bool:
    """What holds up an agent goes first. The rest goes one by one, or as a summary, or waits for the window."""
    db = session.state
    linked = [link for service in Service if (link := accounts.find(db, service, member_id))]
    news = [n for n in found if not n.read and any(n.id > link.after_notice for link in linked)]
    lately = outbox_messages.notices_since(db, member_id, instant(session.now - _WINDOW))
    room = min(_MOST_AT_ONCE, max(_MOST_WITH_URGENT - lately, 0))
    urgent = [notice for notice in news if notice.kind in notices.ASKING][:room]
    rest = [notice for notice in news if notice not in urgent]
    is_held = bool(rest) and lately >= _MOST_IN_A_WINDOW
    for link in linked:
        own = [] if is_held else [n for n in rest if n.id > link.after_notice and not _is_about_failure_of(link, n)]
        is_flood = len(own) > _MOST_AT_ONCE
        for notice in sorted(urgent + ([] if is_flood else own), key=lambda notice: notice.id):
            if notice.id > link.after_notice:
                text, offered = _message(session, link, notice)
                _post(session, link, text, notice, notice.item_id, offered)
        if is_flood:
            _post(session, link, _summary(session, own), own[-1], None)
    notices.mark_relayed(db, {n.id for n in found} - ({n.id for n in rest} if is_held else set()))
    return is_held


def _is_about_failure_of(link: Link, notice: Notice) -> bool:
    return notice.key.startswith(f"undelivered {link.service} {link.address} ")


def _post(
    session: Session, link: Link, text: str, notice: Notice, item_id: str | None, offered: Sequence[Button] = ()
) -> None:
    db, service, once, now = session.state, sending(link.service), f"notice {notice.id}", session.now
    messages.post(
        db, service, link.address, text, once=once, now=now, member_id=link.member_id, item_id=item_id, buttons=offered
    )


def _message(session: Session, link: Link, notice: Notice) -> tuple[str, list[Button]]:
    item, paragraphs = _item(session, notice), [_headline(session, notice)]
    reply, offered = sending(link.service).HOW_TO_REPLY, []
    if item and item.type is ItemType.QUESTION and item.is_open:
        asks, choices = choice_lists.split(item.description)
        details = session.mask(asks).strip().removeprefix(item.title).strip()
        paragraphs.append(details if len(details) <= _QUESTION_CHARS else f"{details[:_QUESTION_CHARS]}…")
        aside = f"To leave the question open, begin with “{ASIDE}”."
        paragraphs += [choice_lists.written(choices), f"{reply} to answer. {aside}"]
        offered = buttons.of_question(item, choices)
    elif item and re.fullmatch(plan_notices.KEY, notice.key):
        text, offered = buttons.plan_message(session, item, sending(link.service))
        paragraphs.append(text)
    page = notice.page or (f"/items/{item.ref}" if item else "/inbox")
    return "\n\n".join(filter(None, (*paragraphs, _url(session, page)))), offered


def _summary(session: Session, found: list[Notice]) -> str:
    lines = [f"• {shorten(_headline(session, notice), _LINE_CHARS)}" for notice in found[:_MOST_AT_ONCE]]
    more = f"…and {len(found) - len(lines)} more."
    return "\n".join((f"{counted(len(found), 'new notice')}:", *lines, more, "", _url(session, "/inbox")))


def _headline(session: Session, notice: Notice) -> str:
    item, text = _item(session, notice), session.mask(notice.text)
    return f"{item.ref}: {text}" if item and not text.startswith(f"{item.ref} ") else text


def _item(session: Session, notice: Notice) -> Item | None:
    return next(iter(session.view.matching(notice.item_id or "")), None)


def _url(session: Session, page: str) -> str:
    """Empty for a workspace that was never served."""
    server = get_meta(session.state, SERVER_URL)
    return server + page if server else ""
