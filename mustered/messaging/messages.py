"""Putting a text in the outbox: masked, and cut into the parts that its service takes."""

import sqlite3
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from mustered.messaging.long_texts import split
from mustered.messaging.protocol import Sending
from mustered.store.state import outbox_messages
from mustered.store.state.outbox_messages import Button
from mustered.store.state.secret_mask import Mask

_MOST_PARTS = 20


def post(
    db: sqlite3.Connection,
    service: Sending,
    address: str,
    text: str,
    *,
    once: str,
    now: datetime,
    thread: str | None = None,
    member_id: str | None = None,
    item_id: str | None = None,
    courtesy: bool = False,
    buttons: Sequence[Button] = (),
) -> None:
    """Queue plain text, which the service's `send` escapes. An address gets one text for each value of `once`.

    With `member_id` it is dropped if that member leaves or unlinks first. With `item_id` a reply to it is a comment.
    A `courtesy`, such as a word to a stranger, troubles nobody when it fails.
    """
    mask = Mask(db)
    parts = split(mask(text), service.LIMIT, service.size)
    if len(parts) > _MOST_PARTS:
        parts[_MOST_PARTS:] = ["(The rest is too long to send here.)"]
        buttons = ()  # Nobody approves what they were not shown.
    outbox_messages.add(
        db,
        service.NAME,
        address,
        once,
        parts,
        now,
        [replace(button, label=mask(button.label)) for button in buttons],
        thread=thread,
        member_id=member_id,
        item_id=item_id,
        courtesy=courtesy,
    )
