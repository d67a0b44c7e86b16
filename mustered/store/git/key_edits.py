"""When some keys of a file last changed, among the commits since a known one."""

from contextlib import suppress
from datetime import UTC, datetime

from mustered.files import layouts, paths
from mustered.files.errors import Unreadable
from mustered.store.git.objects import Blob, Objects


class Edits:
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
