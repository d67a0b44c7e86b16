"""Telling what a set-up leaves in a clone from the agent's work, so that it is neither committed nor kept for good.

What was there before is noted in the clone, so this also works after a set-up that was cut off."""

import os
import re
from contextlib import suppress
from dataclasses import replace

from mustered.code.mirrors.submodule_addresses import is_plain
from mustered.code.task_clones import clone_folders
from mustered.code.task_clones.clone_folders import Spot
from mustered.machines.machine import Here, operation
from mustered.model.errors import Refused

_NOTE = "before-setup"
_WRITE = f'cat > "$(git rev-parse --git-path {_NOTE})"'
_READ = f'cat "$(git rev-parse --git-path {_NOTE})"'
_IGNORE = 'rules=$(git rev-parse --git-path info/exclude) && mkdir -p "${rules%/*}" && cat >> "$rules"'
_UNTRACKED = ("ls-files", "-z", "--others", "--exclude-standard")
_CHANGED = ("diff", "-z", "--name-only", "--no-renames", "--ignore-submodules")
# The clone has a large file's content, and its own settings let Git LFS download none.
_PUT_BACK = ("-c", "lfs.fetchexclude=", "checkout-index", "--force", "-u", "-z", "--stdin")
_SUBMODULES = ("submodule", "--quiet", "foreach", "--recursive", 'printf "%s\\0" "$displaypath"')
_MOST_NAMED = 20


@operation
def note_before(here: Here, spot: Spot) -> None:
    for each in (*_submodules(here, spot), spot):
        found = _git(here, each, *_UNTRACKED) | _git(here, each, *_CHANGED)
        _git(here, each, *clone_folders.steps(_WRITE), stdin="\0".join(found))


@operation
def put_aside(here: Here, spot: Spot) -> list[str]:
    """Has git ignore the new files, and puts the changed ones back. Returns the first few that are ignored now."""
    if not (here.path(spot.folder) / ".git" / _NOTE).is_file():
        return []
    try:
        new = _put_aside(here, spot)
        for each in _submodules(here, spot):
            with suppress(Refused):  # The set-up has added it, so it has no note.
                _put_aside(here, each)
    finally:
        # The agent goes on in any case, and its work must never count as left over.
        _git(here, spot, *clone_folders.steps(f"rm -f .git/{_NOTE}"))
    return [os.fsencode(path).decode(errors="replace") for path in new[:_MOST_NAMED]]


def _put_aside(here: Here, spot: Spot) -> list[str]:
    before = _git(here, spot, *clone_folders.steps(_READ))
    known = {folder for path in before | _git(here, spot, "ls-files", "-z") for folder in _folders(path)}
    if new := sorted({_outermost(path, known) for path in _git(here, spot, *_UNTRACKED) - before}):
        _git(here, spot, *clone_folders.steps(_IGNORE), stdin="".join(f"\n/{_as_pattern(path)}\n" for path in new))
    if changed := _git(here, spot, *_CHANGED) - before:
        _git(here, spot, *_PUT_BACK, stdin="\0".join(changed))
    return new


def _submodules(here: Here, spot: Spot) -> list[Spot]:
    with suppress(Refused):  # Git refuses them all where one is not declared.
        if (here.path(spot.folder) / ".gitmodules").exists():
            return [replace(spot, inside=path) for path in filter(is_plain, _git(here, spot, *_SUBMODULES))]
    return []


def _outermost(path: str, known: set[str]) -> str:
    """A folder that holds only what the set-up made is ignored whole, with what a later install adds to it."""
    return next((folder for folder in _folders(path) if folder not in known), path)


def _folders(path: str) -> list[str]:
    return [path[: slash.end()] for slash in re.finditer("/", path)]


def _as_pattern(path: str) -> str:
    return re.sub(r"[\r\n]", "?", re.sub(r"[\\*?\[ ]", r"\\\g<0>", path))


def _git(here: Here, spot: Spot, *args: str, stdin: str = "") -> set[str]:
    """The paths that it lists."""
    done = clone_folders.git_in(here, spot, *args, stdin=os.fsencode(stdin))
    if done.returncode:
        raise Refused(f"git failed in the clone: {done.stderr.decode(errors='replace').strip()[-500:]}")
    return set(os.fsdecode(done.stdout).split("\0")) - {""}
