"""The commit at which a file came to the branch."""

from bisect import bisect_left

from mustered.store.git.objects import Objects


class Arrivals:
    """It looks into few commits, however old the file, and lists each commit once for all files."""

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
