"""Which items changed their column last. Only the history knows, so every clone and every door agree."""

import heapq
import re
from functools import lru_cache
from pathlib import Path

from mustered.files import paths
from mustered.files.errors import Unreadable
from mustered.files.paths import Kind
from mustered.model.frozen import frozen
from mustered.store import messages
from mustered.store.objects import Blob, Objects

_COMMITS = 2000
"""Only so many are read, so that a page's cost does not grow with the history."""
_BULK = 25
"""A commit that adds more items than this brings them from elsewhere."""
_STATUS = re.compile(rb"^status\s*:\s*(.*?)\s*$", re.MULTILINE)


@frozen
class _Commit:
    time: int
    parents: list[str]
    moved: list[str]


def latest(git_dir: Path, head: str) -> dict[str, int]:
    """By item id, how many commits ago it came into its column."""
    objects = Objects(git_dir)
    known, found = _known(git_dir, objects.repo.is_shallow), dict[str, int]()
    if len(known) > 2 * _COMMITS:
        known.clear()

    def entry(commit_id: str) -> tuple[int, str, _Commit]:
        commit = known.get(commit_id) or known.setdefault(commit_id, _read(objects, commit_id))
        return -commit.time, commit_id, commit

    waiting, seen = [entry(head)], {head}
    for age in range(_COMMITS):
        if not waiting:
            break
        commit = heapq.heappop(waiting)[2]
        for item_id in commit.moved:
            found.setdefault(item_id, age)
        for parent in commit.parents:
            if parent not in seen:
                seen.add(parent)
                heapq.heappush(waiting, entry(parent))
    return found


@lru_cache(maxsize=16)
def _known(_git_dir: Path, _is_shallow: bool) -> dict[str, _Commit]:
    return {}


def _read(objects: Objects, commit_id: str) -> _Commit:
    """A merge only brings along moves that have commits of their own, and an import tells of earlier ones."""
    commit, parents = objects.commit(commit_id), objects.parents(commit_id)
    is_news = len(parents) == 1 and not messages.trailer(commit.message, messages.IMPORT)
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
