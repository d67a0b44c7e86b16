"""Telling what a set-up leaves in a clone from the agent's work, so that it is neither committed nor kept for good.

What was there before is noted in the clone, so this also works after a set-up that was cut off."""

import os
import re
from pathlib import Path, PurePosixPath

from mustered.code.task_clones import clone_folders
from mustered.code.task_clones.clone_folders import Spot
from mustered.machines.machine import Here, operation
from mustered.model.errors import Refused

_NOTE, _EXCLUDE = ".git/before-setup", ".git/info/exclude"
_UNTRACKED = ("ls-files", "-z", "--others", "--exclude-standard")
_CHANGED = ("diff", "-z", "--name-only", "--no-renames", "--ignore-submodules")
_MOST_NAMED = 20


@operation
def note_before(here: Here, spot: Spot) -> None:
    found = {*_listed(here, spot, *_UNTRACKED), *_listed(here, spot, *_CHANGED)}
    _own_file(here, spot, _NOTE).write_bytes(os.fsencode("\0".join(found)))


@operation
def put_aside(here: Here, spot: Spot) -> list[str]:
    """Has git ignore the new files, and puts the changed ones back. Returns the first few that are ignored now."""
    if not (here.path(spot.folder) / _NOTE).is_file():
        return []
    note = _own_file(here, spot, _NOTE)
    try:
        return _put_aside(here, spot, before=set(os.fsdecode(note.read_bytes()).split("\0")))
    finally:
        note.unlink()  # The agent goes on in any case, and its work must never count as left over.


def _put_aside(here: Here, spot: Spot, before: set[str]) -> list[str]:
    known = {str(folder) for path in (*before, *_listed(here, spot, "ls-files", "-z")) for folder in _folders(path)}
    new = sorted({_outermost(path, known) for path in _listed(here, spot, *_UNTRACKED) - before})
    with _own_file(here, spot, _EXCLUDE).open("ab") as rules:
        rules.writelines(os.fsencode(f"\n/{_as_pattern(path)}\n") for path in new)
    if changed := _listed(here, spot, *_CHANGED) - before:
        _listed(here, spot, "checkout-index", "--force", "-u", "-z", "--stdin", stdin=os.fsencode("\0".join(changed)))
    return [os.fsencode(path).decode(errors="replace") for path in new[:_MOST_NAMED]]


def _outermost(path: str, known: set[str]) -> str:
    """A folder that holds only what the set-up made is ignored whole, with what a later install adds to it."""
    return next((f"{folder}/" for folder in _folders(path) if str(folder) not in known), path)


def _folders(path: str) -> list[PurePosixPath]:
    return list(reversed(PurePosixPath(path).parents))[1:]


def _as_pattern(path: str) -> str:
    return re.sub(r"[\r\n]", "?", re.sub(r"[\\*?\[ ]", r"\\\g<0>", path))


def _listed(here: Here, spot: Spot, *args: str, stdin: bytes = b"") -> set[str]:
    done = clone_folders.git_in(here, spot, *args, stdin=stdin)
    if done.returncode:
        raise Refused(f"git {args[0]} failed in the clone: {done.stderr.decode(errors='replace')[-500:]}")
    return set(os.fsdecode(done.stdout).split("\0")) - {""}


def _own_file(here: Here, spot: Spot, name: str) -> Path:
    """An agent may have put a link or a pipe in its place."""
    file = here.path(spot.folder).resolve() / name
    if os.path.realpath(file) != str(file) or (file.exists() and not file.is_file()):
        raise Refused(f"{name} is not an ordinary file in the clone", hint="delete it")
    file.parent.mkdir(exist_ok=True)
    return file
