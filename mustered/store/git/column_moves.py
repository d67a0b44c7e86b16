"""Which items changed their column last. Only the history knows, so every clone and every door agree."""

import heapq
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from mustered.files import paths
from mustered.files.errors import Unreadable
from mustered.files.paths import Kind
from mustered.model.frozen import frozen
from mustered.store.git import commit_messages
from mustered.store.git.objects import Blob, Objects

_DEPTHS = (125, 250, 500, 1000, 2000)
"""In commits. No more are read, so that a page's cost does not grow with the history."""
_BULK = 25
"""A commit that adds more items than this brings them from elsewhere."""
_STATUS = re.compile(rb"^status\s*:\s*(.*?)\s*$", re.MULTILINE)


@frozen
class _Commit:
    time: int
    parents: list[str]
    moved: list[str]


def latest(git_dir: Path, head: str) -> Iterator[dict[str, int]]:
    """By item id, how many commits ago it came into its column. Each answer has the items of an earlier stretch."""
    objects, told, stretch = Objects(git_dir), set[str](), dict[str, int]()
    clone = str(git_dir), objects.repo.is_shallow

    def read(commit_id: str) -> tuple[int, str, _Commit]:
        if not (kept := _place_for(clone, commit_id)):
            kept.append(_read(objects, commit_id))
        return -kept[0].time, commit_id, kept[0]

    waiting, seen = [read(head)], {head}
    for age in range(1, _DEPTHS[-1] + 1):
        commit = heapq.heappop(waiting)[2]
        for item_id in commit.moved:
            if item_id not in told:
                told.add(item_id)
                stretch[item_id] = age
        for parent in commit.parents:
            if parent not in seen:
                seen.add(parent)
                heapq.heappush(waiting, read(parent))
        if age in _DEPTHS or not waiting:
            yield stretch
            stretch = {}
        if not waiting:
            return


@lru_cache(maxsize=4 * _DEPTHS[-1])
def _place_for(_clone: tuple[str, bool], _commit_id: str) -> list[_Commit]:
    return []


def _read(objects: Objects, commit_id: str) -> _Commit:
    """A merge only brings along moves that have commits of their own, and an import tells of earlier ones."""
    commit, parents = objects.commit(commit_id), objects.parents(commit_id)
    is_news = len(parents) == 1 and not commit_messages.trailer(commit.message, commit_messages.IMPORT)
    return _Commit(commit.commit_time, parents, _moved(objects, parents[0], commit_id) if is_news else [])


def _moved(objects: Objects, parent: str, commit: str) -> list[str]:
    old: dict[str, Blob] = {}
    new: dict[str, Blob] = {}
    for delta in objects.diff(parent, commit, "boards"):
        place = paths.classify(delta.path)
        if place and place.kind is Kind.ITEM:
            for side, blob in ((old, delta.old), (new, delta.new)):
                if blob:
                    side[place.key] = blob
    added = [item_id for item_id in new if item_id not in old]
    moved = [each for each in new if each in old and _status(objects, old[each]) != _status(objects, new[each])]
    return moved + added if len(added) <= _BULK else moved


def _status(objects: Objects, blob: Blob) -> bytes | None:
    try:
        line = _STATUS.search(objects.text_file(blob))
    except Unreadable:
        return None
    return line[1].strip(b"\"'").lower() if line else None
