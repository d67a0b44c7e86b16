"""Asking a person, and answering."""

import re
from collections.abc import Sequence
from typing import Annotated

from mustered.files.document import clean_body
from mustered.model.errors import Conflict, Invalid, Refused
from mustered.model.items import Item, ItemType, LinkKind
from mustered.model.members import Member, Role
from mustered.registry.action import Doc, action
from mustered.rules import choice_lists
from mustered.rules.board_queries import holding_up, parent_of
from mustered.rules.change_descriptions import shorten
from mustered.rules.permissions import Permission
from mustered.store.index.snapshot import Snapshot
from mustered.store.transaction import Transaction
from mustered.tracker import inputs
from mustered.tracker.items import comments, edits, links
from mustered.tracker.modes import PROPOSE
from mustered.tracker.shapes import ItemDetail, settled

_QUESTION_TITLE_CHARS = 120


@action(Permission.WORK, "POST /items/{ref}/questions 201", PROPOSE, tool=True)
def ask(
    tx: Transaction,
    ref: Annotated[str, Doc("The item that waits for the answer. An issue's unstarted tasks wait with it.")],
    question: str,
    to: Annotated[str | None, Doc("Whoever filed the issue, unless given.")] = None,
    choices: Annotated[Sequence[str], Doc("Answers to offer, each of which takes one click.")] = (),
    recommended: Annotated[str | None, Doc("One of the choices.")] = None,
) -> ItemDetail:
    """Ask a person for a decision, access or money, then end your run. Their answer wakes you."""
    item = tx.view.item(ref)
    issue = parent_of(tx.view, item) or item
    board = tx.view.board(issue.board)
    if not item.is_open:
        raise Refused(f"{item.ref} is done, so nothing waits for an answer", hint="comment on it, or reopen it")
    text = clean_body(question).strip()
    title = inputs.title(shorten(text.partition("\n")[0], _QUESTION_TITLE_CHARS), "question")
    fields = {
        "status": board.start.id,
        "assignee": inputs.assignee(tx, to) or person_to_ask(tx.view, tx.actor, issue, item).handle,
        "parent": str(issue.name) if issue.type is ItemType.ISSUE else None,
        "type": ItemType.QUESTION,
    }
    if listed := choice_lists.written(choice_lists.offered(choices, recommended)):
        text = f"{text}\n\n{listed}"
    asked = edits.file_item(tx, board, title, fields, "" if text == title else text)
    links.add_link(tx, item, LinkKind.BLOCKED_BY, asked)
    return settled(tx, asked)


@action(Permission.PERSON, "POST /items/{ref}/answer")
def answer(
    tx: Transaction,
    ref: str,
    body: Annotated[str, Doc("One of its choices or that one's number, or your own words.")],
    version: Annotated[str | None, Doc("The `version` that you read. If it has changed since, it stays open.")] = None,
) -> ItemDetail:
    """Answer an open question, which closes it. One that has been answered is refused."""
    question = tx.view.item(ref)
    if question.is_open and version not in (None, question.version):
        raise Conflict(f"{question.ref} has changed since you read it", hint="read it again")
    write_answer(tx, question, body)
    return settled(tx, question)


def write_answer(tx: Transaction, question: Item, body: str, comment_id: str | None = None) -> None:
    if question.type is not ItemType.QUESTION:
        asked = [each.ref for each in holding_up(tx.view, question) if each.type is ItemType.QUESTION]
        hint = f"it waits for an answer to {', '.join(asked)}" if asked else "comment on it instead"
        raise Refused(f"{question.ref} is not a question", hint=hint)
    if not question.is_open:
        raise Refused(f"{question.ref} has been answered already", hint="comment on it to add something")
    choices = choice_lists.split(question.description)[1]
    chosen = choice_lists.meant(choices, body)
    if choices and not chosen and body.strip().isdecimal():
        hint = f"give a number from 1 to {len(choices)}, or answer in a sentence"
        raise Invalid(f"{question.ref} has no choice {shorten(body)}", hint=hint)
    comments.write_comment(tx, question, chosen.text if chosen else body, comment_id)
    if (after := tx.item_at(question.path)).is_open:  # Its asker's comment does not close it.
        edits.change(tx, after, {"status": tx.view.board(after.board).done.id})


def person_to_ask(view: Snapshot, asker: Member, issue: Item, item: Item) -> Member:
    owners = [member.handle for member in view.members.values() if member.role is Role.OWNER]
    # An imported item's author may never have been invited, and would not see the question.
    filers = [each.created_by for each in (issue, item) if not re.match(r"\w+:", each.source or "")]
    for handle in (*filers, view.board(item.board).created_by, *owners, *view.members):
        person = view.members.get(handle or "")
        if person and not person.is_agent and person != asker:
            return person
    raise Refused("there is no other person to ask", hint="name a member with --to")
