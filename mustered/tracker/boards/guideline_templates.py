"""Bringing a newer pipeline template into a board's guidelines, without losing the board's own edits."""

import re
from collections.abc import Iterator, Sequence

from mustered.files import paths
from mustered.files.document import clean_body
from mustered.files.paths import Kind
from mustered.model.errors import Conflict, suggest
from mustered.model.findings import Finding, Level
from mustered.model.frozen import frozen
from mustered.registry.action import action
from mustered.rules import guideline_sections
from mustered.rules.permissions import Permission
from mustered.store.git import git
from mustered.store.git.objects import Objects
from mustered.store.index.snapshot import Snapshot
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
    replaces: Sequence[str] = ()
    """The organization's guidelines and the starter playbooks that have a newer version, and that nobody has edited."""


@action(Permission.READ, "GET /boards/{board}/template")
def get_template_update(session: Session, board: BoardKey = None) -> TemplateUpdate:
    """Whether the template has changed since a board's guidelines took it, and the three-way merge if so."""
    key, objects = session.view.board(board).key, Objects(session.workspace.git_dir)
    taken = objects.blob(session.view.head, paths.template(key))
    was = guidance.get_guidelines(session, key).text
    sides = (objects.data(taken).decode(errors="replace") if taken else "", was)
    base, ours, newest = (f"{clean_body(text)}\n".encode() for text in (*sides, starter_files.template().decode()))
    replaces = list(_newer_shared_files(session.view))
    if taken is None or base == newest:
        return TemplateUpdate(True, was, True, was, replaces) if replaces else TemplateUpdate(available=False)
    if ours.startswith(base):  # Git would take what was only added at the end for a clash with a new last line.
        return TemplateUpdate(True, (newest + ours.removeprefix(base)).decode(), True, was, replaces)
    merged, clean = git.merge_with_markers(base, ours, newest, "-L", "this board", "-L", "before", "-L", "template")
    return TemplateUpdate(True, merged.decode(), clean, was, replaces)


@action(Permission.ADMIN, "POST /boards/{board}/template")
def take_template_update(
    tx: Transaction, board: BoardKey = None, text: str | None = None, was: Was = None
) -> guidance.Text:
    """Take the template's update, and newer starter playbooks where yours are unedited.
    Give `text` where the merge needs a hand."""
    key = tx.view.board(board).key
    if not text:
        text, was = get_template_update(tx, key).merged or guidance.get_guidelines(tx, key).text, None
    if re.search(r"(?m)^(<{7} this board|>{7} template)", text):
        raise Conflict(
            "this board and the template changed the same lines", hint="choose between them, and delete the markers"
        )
    tx.write({paths.template(key): starter_files.template(), **_newer_shared_files(tx.view)})
    return guidance.set_guidelines(tx, key, text, was)


def findings(session: Session) -> Iterator[Finding]:
    for key in session.view.boards:
        if get_template_update(session, key).available:
            text = f"There are newer starter guidelines than those of {key}."
            yield Finding(Level.NOTE, "guidelines", text, f"mustered guidelines update {key}")
    for path, text in _texts(session.view).items():
        if words := guideline_sections.unknown_words(text):
            said = f"A heading in {path} says “when: {words[0]}”, which is unknown, so every run is told that section."
            yield Finding(Level.NOTE, "guidelines", said, suggest(words[0], guideline_sections.WORDS))


def _newer_shared_files(view: Snapshot) -> dict[str, bytes]:
    return starter_files.successors(_texts(view))


def _texts(view: Snapshot) -> dict[str, str]:
    kinds = (Kind.GUIDELINES, Kind.SKILL)
    return {file.path: view.content(kind, file.key) or "" for kind in kinds for file in view.files(kind)}
