"""Bringing a newer pipeline template into a board's guidelines, without losing the board's own edits."""

import re

from mustered.files import paths
from mustered.files.document import clean_body
from mustered.model.errors import Conflict
from mustered.model.frozen import frozen
from mustered.registry.action import action
from mustered.rules.permissions import Permission
from mustered.store.git import git
from mustered.store.git.objects import Objects
from mustered.store.session import Session
from mustered.store.transaction import Transaction
from mustered.tracker.boards import guidance, starter_files
from mustered.tracker.clashes import Was
from mustered.tracker.shapes import BoardKey


@frozen
class TemplateUpdate:
    available: bool
    merged: str | None = None
    """The guidelines with the update merged in, with markers where both changed the same lines."""
    clean: bool = True
    was: str | None = None
    """The guidelines that the update was merged into."""


@action(Permission.READ, "GET /boards/{board}/template")
def get_template_update(session: Session, board: BoardKey = None) -> TemplateUpdate:
    """Whether the template has changed since a board's guidelines took it, and the three-way merge if so."""
    key, objects = session.view.board(board).key, Objects(session.workspace.git_dir)
    taken = objects.blob(session.view.head, paths.template(key))
    was = guidance.get_guidelines(session, key).text
    sides = (objects.data(taken).decode(errors="replace") if taken else "", was)
    base, ours, newest = (f"{clean_body(text)}\n".encode() for text in (*sides, starter_files.template().decode()))
    if taken is None or base == newest:
        return TemplateUpdate(available=False)
    merged, clean = git.merge_with_markers(base, ours, newest, "-L", "this board", "-L", "before", "-L", "template")
    return TemplateUpdate(True, merged.decode(), clean, was)


@action(Permission.ADMIN, "POST /boards/{board}/template")
def take_template_update(
    tx: Transaction, board: BoardKey = None, text: str | None = None, was: Was = None
) -> guidance.Text:
    """Take the template's update. Give `text` where the merge needs a hand."""
    key = tx.view.board(board).key
    if not text:
        text, was = get_template_update(tx, key).merged or guidance.get_guidelines(tx, key).text, None
    if re.search(r"(?m)^(<{7} this board|>{7} template)", text):
        raise Conflict(
            "this board and the template changed the same lines", hint="choose between them, and delete the markers"
        )
    tx.write({paths.template(key): starter_files.template()})
    return guidance.set_guidelines(tx, key, text, was)
