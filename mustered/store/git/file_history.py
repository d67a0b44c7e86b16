"""One file's past: its versions, when it came to the branch, and when its keys changed."""

from bisect import bisect_left
from collections.abc import Iterator, Set
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path

from propcache.api import cached_property
from pygit2.enums import SortMode

from mustered.files import layouts, paths
from mustered.files.errors import Unreadable
from mustered.model.frozen import frozen
from mustered.store.git.objects import Blob, Objects

_LONG_WALK = 50
_MOST_KEPT = 10_000
_walked: dict[tuple[Path, str, str], str] = {}
"""Where long walks ended. A problem that stays, such as a mistyped status, has each pass of the daemon walk again."""


@frozen
class FileVersion:
    """Finding the commit that made it can take a walk over the whole history, so that is put off."""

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


def last_changes(objects: Objects, tip: str, wanted: Set[str], *, among: int) -> dict[str, str]:
    """The commit that made each file what it is, if it is `among` that many latest. One walk serves them all."""
    found: dict[str, str] = {}
    for commit in islice(objects.repo.walk(tip, SortMode.NONE), among if wanted else 0):
        parent, *merged = objects.parents(made := str(commit.id)) or [""]
        for delta in objects.diff(parent or None, made):
            is_wanted = delta.path in wanted and delta.path not in found and delta.new == objects.blob(tip, delta.path)
            if is_wanted and all(objects.blob(other, delta.path) != delta.new for other in merged):
                found[delta.path] = made
        if len(found) == len(wanted):
            break
    return found


class Arrivals:
    """The commit at which each file came to the branch. It looks into few commits, however old the file."""

    def __init__(self, objects: Objects, tip: str) -> None:
        self._objects = objects
        self._line = [tip]

    def of(self, path: str) -> str:
        """For a file that the tip has. If it went and came back, either arrival."""
        line, objects = self._line, self._objects
        while objects.blob(line[-1], path) and objects.parents(line[-1]):
            for _ in range(len(line)):
                line += objects.parents(line[-1])[:1]
        return line[max(bisect_left(line, True, key=lambda commit: not objects.blob(commit, path)) - 1, 0)]


class KeyEdits:
    """When some keys of a file last changed, among the commits since a known one."""

    def __init__(self, objects: Objects, known: str, head: str) -> None:
        self._objects = objects
        self._head = head
        commits = objects.commits(head, known) if objects.has(known) else []
        self._times = {str(commit.id): datetime.fromtimestamp(commit.commit_time, UTC) for commit in commits}
        self._parsed: dict[tuple[Blob, tuple[str, ...]], object] = {}

    def last(self, path: str, keys: tuple[str, ...]) -> datetime | None:
        """A change that was taken back counts too. One from a side branch counts from its merge."""

        def differs(commit: str, parents: list[str]) -> bool:
            return all(self._values(commit, path, keys) != self._values(parent, path, keys) for parent in parents)

        times = [time for commit, time in self._times.items() if differs(commit, self._objects.parents(commit))]
        commit = self._head
        while times and commit in self._times and (parents := self._objects.parents(commit)[:1]):
            if differs(commit, parents):
                return max(*times, self._times[commit])
            commit = parents[0]
        return max(times, default=None)

    def _values(self, commit: str, path: str, keys: tuple[str, ...]) -> object:
        """None for a file that is absent or cannot be parsed."""
        place, blob = paths.classify(path), self._objects.blob(commit, path)
        if place is None or blob is None:
            return None
        if (blob, keys) not in self._parsed:
            self._parsed[blob, keys] = None
            with suppress(Unreadable):
                doc = layouts.parse(place.kind, self._objects.text_file(blob))
                self._parsed[blob, keys] = [doc.get(key) for key in keys]
        return self._parsed[blob, keys]
