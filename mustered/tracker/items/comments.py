"""Comments."""

import posixpath
from datetime import datetime, timedelta
from typing import Annotated

from mustered.files import layouts, paths
from mustered.files.document import Document
from mustered.files.merge import Clash
from mustered.files.yaml_values import Bare
from mustered.model.errors import Invalid
from mustered.model.items import Comment, Item, ItemType
from mustered.model.members import SYSTEM
from mustered.model.names import fence_for, new_id, slugify
from mustered.model.times import parse_stamp, stamp
from mustered.registry.action import Doc, action
from mustered.rules.permissions import Permission
from mustered.rules.readiness import stopped_by
from mustered.rules.settle import Cause, comment_effect
from mustered.store.git.commit_messages import START_NOW
from mustered.store.git.filters import Unfiltered
from mustered.store.transaction import Transaction
from mustered.tracker import unseen_words
from mustered.tracker.modes import PROPOSE
from mustered.tracker.shapes import ItemDetail, settled

_QUOTED_CHARS = 200_000


@action(Permission.WORK, "POST /items/{ref}/comments 201", PROPOSE, tool=True)
def comment(
    tx: Transaction,
    ref: str,
    body: str,
    now: Annotated[bool, Doc("Start the agents that this wakes without the quiet period.", tool=False)] = False,
    keep_open: Annotated[bool, Doc("On a question, comment without answering it.", tool=False)] = False,
) -> ItemDetail:
    """Comment on an item, in Markdown. An agent's comment wakes no other agent."""
    item = tx.view.item(ref)
    write_comment(tx, item, body, keep_open=keep_open)
    if now:
        tx.trailers.append(START_NOW)
    return settled(tx, item)


def write_comment(
    tx: Transaction, item: Item, body: str, comment_id: str | None = None, *, keep_open: bool = False
) -> None:
    if not body.strip():
        raise Invalid("the comment is empty")
    tx.say(item.ref, "comment")
    added = add_comment(tx, item, tx.actor.handle, body, comment_id=comment_id)
    if not (keep_open and item.type is ItemType.QUESTION):
        take_effect(tx, item, added)
    if stopped_by(item) and not tx.actor.is_agent:
        tx.causes[item.id] = Cause(tx.actor.handle, commenter=tx.actor.handle)


def add_comment(
    tx: Transaction,
    item: Item,
    author: str,
    text: str | Document,
    written: datetime | None = None,
    comment_id: str | None = None,
) -> Comment:
    earlier = tx.view.comments(item.id)
    moment, last = written or tx.now, parse_stamp(earlier[-1].created) if earlier else None
    # A reply follows what it answers though this clock is behind. A date that is far out must not drag the rest along.
    if last and written is None and timedelta(0) <= last - moment + timedelta(milliseconds=1) < timedelta(days=1):
        moment = last + timedelta(milliseconds=1)
    path = paths.comment(folder_of(tx, item), moment, slugify(author, "someone"), comment_id or new_id())
    fields = {"author": author, "created": Bare(stamp(moment, "milliseconds"))}
    if isinstance(text, str):
        tx.write({path: tx.revised(Document.new(layouts.COMMENT, {}), fields, text)})
    else:
        tx.write({path: tx.revised(text, fields)})
    return next(added for added in tx.view.comments(item.id) if added.path == path)


def add_note(tx: Transaction, item: Item, text: str, comment_id: str | None = None) -> bool:
    """Mustered's own comment on what it did. Where a filter refuses comments, the work goes on without it."""
    try:
        add_comment(tx, item, SYSTEM.handle, text, comment_id=comment_id)
    except Unfiltered:
        return False
    return True


def folder_of(tx: Transaction, item: Item) -> str:
    """It keeps its name when the item is renumbered: renaming it would conflict with other branches."""
    earlier = tx.view.comments(item.id)
    return posixpath.dirname(earlier[0].path) if earlier else paths.item_folder(item.name)


def keep_overruled(tx: Transaction, item: Item, explanation: str, clash: Clash) -> None:
    add_comment(tx, item, SYSTEM.handle, quote_overruled(explanation, clash))


def quote_overruled(explanation: str, clash: Clash) -> str:
    fence, text = fence_for(clash.theirs), clash.theirs[:_QUOTED_CHARS] or "(empty)"
    cut = "\n\n(Cut short; git's history holds it whole.)" if len(clash.theirs) > _QUOTED_CHARS else ""
    return f"{explanation}\n\n{fence}\n{text}\n{fence}{cut}"


def take_effect(tx: Transaction, item: Item, added: Comment) -> None:
    if step := comment_effect(tx.view, item, added):
        if "status" in step.fields:
            unseen_words.check_seen(tx, f"answer {item.ref}", item)
        tx.apply(step)
