"""The tools that read and edit the files of a run's folder."""

import sqlite3
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Concatenate, ParamSpec, TypeVar

from mustered.code import tool_offers
from mustered.code.task_clones import task_folders
from mustered.machines import file_operations, run_folders
from mustered.machines.file_operations import Listing
from mustered.machines.machine import Here, Machine
from mustered.model.errors import Busy, Refused
from mustered.model.frozen import frozen
from mustered.model.steps import Edit
from mustered.model.terminal_text import without_escapes
from mustered.registry.action import Doc, action
from mustered.rules.permissions import Permission
from mustered.store.session import Session
from mustered.store.state import calls
from mustered.tracker.shapes import Done

P = ParamSpec("P")
T = TypeVar("T")

RelativePath = Annotated[str, Doc("From the top of your working folder.", in_tool="")]
_SHOWN_CHARS = 24_000
_MATCH_CHARS = 240


@frozen
class FileText:
    text: str
    lines: int
    next: int | None
    """The line to go on from."""


@action(Permission.AGENT, "GET /work/files", offered=tool_offers.files)
def list_files(session: Session, path: RelativePath = "", depth: int = 2) -> Listing:
    """List your working folder, which all paths start from. Folders end in /, and links in @."""
    return _in_its_folder(session, file_operations.entries_of, path, depth)


@action(Permission.AGENT, "GET /work/file", offered=tool_offers.files)
def read_file(
    session: Session, path: RelativePath, line: Annotated[int, Doc("The first line to show.")] = 1
) -> FileText:
    """Read a text file."""
    lines = session.mask.stored(_in_its_folder(session, file_operations.read, path)).splitlines(keepends=True)
    shown, at = "", max(line, 1) - 1
    while at < len(lines) and (not shown or len(shown) + len(lines[at]) <= _SHOWN_CHARS):
        shown, at = shown + lines[at], at + 1
    return FileText(shown[:_SHOWN_CHARS], len(lines), at + 1 if at < len(lines) else None)


@action(Permission.AGENT, "GET /work/matches", offered=tool_offers.files)
def search_files(
    session: Session, pattern: Annotated[str, Doc("An extended regular expression.")], path: str = ""
) -> Listing:
    """Find lines in the files that git does not ignore."""
    found = _in_its_folder(session, file_operations.search, pattern, path, _SHOWN_CHARS // _MATCH_CHARS)
    return Listing([session.mask.stored(line)[:_MATCH_CHARS] for line in found.entries], found.more)


@action(Permission.AGENT, "PUT /work/file", offered=tool_offers.files)
def write_file(session: Session, path: RelativePath, text: str) -> Done:
    """Create a file, or replace the whole of one."""
    _note(session, _in_its_folder(session, file_operations.write, path, text))
    return Done(f"Wrote {path}")


@action(Permission.AGENT, "POST /work/file/edit", offered=tool_offers.files)
def edit_file(
    session: Session,
    path: RelativePath,
    old: Annotated[str, Doc("Text that occurs once, unless `everywhere`.")],
    new: str,
    everywhere: Annotated[bool, Doc("Replace every occurrence.", in_tool="")] = False,
) -> Done:
    """Replace a piece of a file."""
    _note(session, _in_its_folder(session, file_operations.edit, path, old, new, everywhere))
    return Done(f"Edited {path}")


@action(Permission.AGENT, "DELETE /work/file", offered=tool_offers.files)
def delete_file(session: Session, path: RelativePath) -> Done:
    """Delete a file."""
    _note(session, _in_its_folder(session, file_operations.delete, path))
    return Done(f"Deleted {path}")


def _note(session: Session, edit: Edit) -> None:
    """For the transcript. The model is not shown it, and would pay for it."""
    path, patch = (without_escapes(session.mask(text), session.mask) for text in (edit.path, edit.patch))
    with suppress(sqlite3.Error, Busy):  # The file is changed, whether or not the state can be written.
        calls.note_edit(session.state, session.caller.run_id or "", replace(edit, path=path, patch=patch))


def _in_its_folder(
    session: Session, work: Callable[Concatenate[Here, str, P], T], *args: P.args, **kwargs: P.kwargs
) -> T:
    run = tool_offers.current_run(session)
    if not tool_offers.files(session, run):
        raise Refused("this run has no files on the server")
    machine, folder = Machine.of(session, run), task_folders.ready(session, run)
    if not run_folders.has_clone(session, run):
        machine.do(file_operations.make, folder)
    return machine.do(work, folder, *args, **kwargs)
