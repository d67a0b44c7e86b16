"""One file's past. Finding the commit that made a version can take a walk over the whole history, so it is put off."""

from collections.abc import Iterator, Set
from functools import cached_property
from itertools import islice
from pathlib import Path

from pygit2.enums import SortMode

from mustered.model.frozen import frozen
from mustered.store.git.objects import Blob, Objects

_LONG_WALK = 50
_MOST_KEPT = 10_000
_walked: dict[tuple[Path, str, str], str] = {}
"""Where long walks ended. A problem that stays, such as a mistyped status, has each pass of the daemon walk again."""


@frozen
class FileVersion:
    objects: Objects
    path: str
    blob: Blob
    held_by: str
    """The newest commit that has it."""

    @cached_property
    def made_in(self) -> str:
        commit, steps = self._skipped_from(self.held_by), 0
        while parent := self._parent_with_it(commit):
            commit, steps = self._skipped_from(parent), steps + 1
        if steps >= _LONG_WALK and not self.objects.repo.is_shallow:
            _remember((self.objects.git_dir, self.path, self.held_by), commit)
        return commit

    def _skipped_from(self, commit: str) -> str:
        return _walked.get((self.objects.git_dir, self.path, commit), commit)

    def _parent_with_it(self, commit: str) -> str | None:
        return next((p for p in self.objects.parents(commit) if self.objects.blob(p, self.path) == self.blob), None)


def _remember(start: tuple[Path, str, str], end: str) -> None:
    if len(_walked) >= _MOST_KEPT:
        _walked.clear()
    _walked[start] = end


def of(objects: Objects, tip: str, path: str) -> Iterator[FileVersion]:
    """Newest first, back to the file's creation."""
    holders = [tip]
    while found := next(((blob, commit) for commit in holders if (blob := objects.blob(commit, path))), None):
        yield (version := FileVersion(objects, path, *found))
        holders = objects.parents(version.made_in)


def first(objects: Objects, tip: str, path: str) -> FileVersion:
    *_, oldest = of(objects, tip, path)
    return oldest


def last_changes(objects: Objects, tip: str, paths: Set[str], *, among: int) -> dict[str, str]:
    """The commit that made each file what it is, if it is `among` that many latest. One walk serves them all."""
    found: dict[str, str] = {}
    for commit in islice(objects.repo.walk(tip, SortMode.NONE), among if paths else 0):
        parent, *merged = objects.parents(made := str(commit.id)) or [""]
        for delta in objects.diff(parent or None, made):
            is_wanted = delta.path in paths and delta.path not in found and delta.new == objects.blob(tip, delta.path)
            if is_wanted and all(objects.blob(other, delta.path) != delta.new for other in merged):
                found[delta.path] = made
        if len(found) == len(paths):
            break
    return found
