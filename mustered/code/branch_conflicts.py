"""Finding out early which branches of open items would conflict, with each other or with the development branch.

Only branches that change the same path are merged, and only in the paths that they change."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from heapq import nlargest
from pathlib import Path

import pygit2

from mustered.code.mirrors.mirror import Mirror, conflicting_paths
from mustered.code.task_clones import clones, saved_work
from mustered.model.code import REVERT_BRANCHES
from mustered.model.errors import Busy
from mustered.model.forges import PullState
from mustered.model.frozen import frozen
from mustered.runs.conflict_advice import COMPARED, Clash, Compared
from mustered.store.conditions import among
from mustered.store.disk.locks import locked
from mustered.store.disk.sqlite import atomic
from mustered.store.git.objects import Objects
from mustered.store.index import lists
from mustered.store.state import repositories
from mustered.store.workspace import read_ref

_MOST_RIVALS = 20
"""Where more branches than this change one branch's files, it is merged with the latest of them."""
_MOST_FILES = 100
_MERGES_AT_ONCE = 300
"""The rest waits for the next look, so that no run's commit waits long for its turn."""
_WAIT_SECONDS = 2


@frozen
class _Branch:
    commit: str
    fork: str
    """Where it left the development branch."""
    paths: frozenset[str]


def compare(mirror: Mirror, item_id: str | None = None) -> None:
    """Hold one item's branch against the others, or else each that has moved or whose development branch has."""
    with suppress(Busy), locked(mirror.folder / "conflicts.lock", seconds=_WAIT_SECONDS):
        for development in {each.development for each in mirror.boards.values()}:
            if tip := mirror.tip(development):
                _compare(mirror, Compared(mirror.repository.id, development, tip=tip), item_id)


def _compare(mirror: Mirror, blank: Compared, item_id: str | None) -> None:
    db, place = mirror.session.state, (blank.repository, blank.development)
    branches = _live(mirror, blank.development, blank.tip)
    known = {key: each for key, each in COMPARED.all(db).items() if (each.repository, each.development) == place}
    for gone in known.keys() - branches.keys():
        COMPARED.delete(db, gone)
    rivals, merges_left = _Rivals(branches), _MERGES_AT_ONCE
    for key, own in branches.items():
        last, now = known.get(key, blank), replace(blank, commit=own.commit)
        if item_id not in (None, key) or (last.commit, last.tip) == (now.commit, now.tip):
            continue
        near = rivals.of(key)
        if near and merges_left <= 0:
            continue
        found = _clashes(mirror, own, {other: branches[other] for other in near}, now.tip)
        merges_left -= len(found) - 1
        found |= {each.other: set() for each in last.clashes if each.other and each.other not in near}
        _save(mirror, key, now, found)


def follow(mirror: Mirror) -> None:
    """After a landing, what conflicted with that branch conflicts with the development branch."""
    followed = {(each.id, each.development) for each in mirror.boards.values()}
    known = (
        each for each in COMPARED.all(mirror.session.state).values() if (each.repository, each.development) in followed
    )
    if any(mirror.tip(each.development) not in (None, each.tip) for each in known):
        compare(mirror)


def _live(mirror: Mirror, development: str, tip: str) -> dict[str, _Branch]:
    """By the item's id, with the commits that a run has not pushed yet."""
    db, objects = mirror.session.state, mirror.objects
    cloned = {item_id: name for name, item_id in clones.owners(mirror).items()}
    pushed = {
        item_id: commit
        for name, item_id, commit in sorted(repositories.branches(db, mirror.repository.id), reverse=True)
        if cloned.get(item_id, name) == name and not name.startswith(REVERT_BRANCHES)
    }
    boards = [key for key, each in mirror.boards.items() if each.development == development]
    found = {}
    for item in mirror.session.view.items(lists.OPEN & among("board", boards) & among("id", {*cloned, *pushed})):
        commit = pushed.get(item.id)
        staged = read_ref(mirror.folder, saved_work.ref(item.id)) if item.id in cloned else None
        if staged and not (commit and objects.has(commit) and objects.is_ancestor(staged, commit)):
            commit = staged
        if not (commit and objects.has(commit) and (fork := objects.merge_base(tip, commit))) or fork == commit:
            continue
        # A branch that was squashed still looks unmerged.
        merged = (pull for pull in repositories.pulls_of(db, item.id) if pull.state is PullState.MERGED)
        if not any(commit in (pull.head_commit, pull.carried) for pull in merged):
            found[item.id] = _Branch(commit, fork, _changed(mirror.folder, fork, commit))
    return found


class _Rivals:
    """Which branches change the same path, or a file where another has a folder."""

    def __init__(self, branches: Mapping[str, _Branch]) -> None:
        self._branches = branches
        self._at: dict[str, set[str]] = defaultdict(set)
        self._below: dict[str, set[str]] = defaultdict(set)
        for key, branch in branches.items():
            for path in branch.paths:
                self._at[path].add(key)
            for folder in _folders(branch.paths):
                self._below[folder].add(key)

    def of(self, key: str) -> set[str]:
        paths = self._branches[key].paths
        near = (*(self._at.get(path, ()) for path in paths | _folders(paths)), *(self._below.get(p, ()) for p in paths))
        return set().union(*near) - {key}


def _clashes(mirror: Mirror, own: _Branch, rivals: Mapping[str, _Branch], tip: str) -> dict[str | None, set[str]]:
    """The files that conflict, by the other item's id. None stands for the development branch."""

    def with_development(branch: _Branch) -> frozenset[str]:
        return _conflicts(mirror.folder, branch, _Branch(tip, branch.fork, _changed(mirror.folder, branch.fork, tip)))

    found: dict[str | None, set[str]] = {None: set(with_development(own))}
    for key in nlargest(
        _MOST_RIVALS, sorted(rivals), lambda key: mirror.objects.commit(rivals[key].commit).commit_time
    ):
        other = rivals[key]
        found[key] = set(_conflicts(mirror.folder, *sorted((own, other), key=lambda branch: branch.commit)))
        if own.fork != other.fork:  # The later one holds more of the development branch, which is not its doing.
            found[key] -= with_development(own) | with_development(other)
    return found


def _save(mirror: Mirror, item_id: str, now: Compared, found: Mapping[str | None, set[str]]) -> None:
    """On both sides of each pair. A run may be told meanwhile, so each record is read anew."""
    db = mirror.session.state
    with atomic(db):
        own = COMPARED.get(db, item_id)
        own = replace(now, clashes=own.clashes) if own and own.repository == now.repository else now
        for other, paths in found.items():
            own = _with(own, other, paths)
            theirs = COMPARED.get(db, other) if other else None
            theirs = theirs or Compared(now.repository, now.development)
            if other and (revised := _with(theirs, item_id, paths)) != theirs:
                COMPARED.put(db, other, revised)
        COMPARED.put(db, item_id, own)


def _with(compared: Compared, other: str | None, paths: Collection[str]) -> Compared:
    told = next((clash.told for clash in compared.clashes if clash.other == other), ())
    rest = [clash for clash in compared.clashes if clash.other != other]
    clashes = rest + [Clash(other, tuple(sorted(paths)[:_MOST_FILES]), told)] * bool(paths)
    return replace(compared, clashes=tuple(sorted(clashes, key=lambda clash: clash.other or "")))


@lru_cache(4096)
def _conflicts(folder: Path, one: _Branch, other: _Branch) -> frozenset[str]:
    """libgit2 reads every file's entry to merge two trees, so it is given trees of the paths that matter."""
    shared = {*_meeting(one.paths, other.paths), *_meeting(other.paths, one.paths)}
    if not (shared and (base := (objects := Objects(folder)).merge_base(one.commit, other.commit))):
        return frozenset()
    sides = (base, one.commit, other.commit)
    may_be_renamed = any(objects.blob(base, path) and not objects.blob(side, path) for side in sides for path in shared)
    paths = one.paths | other.paths if may_be_renamed else shared
    ancestor, ours, theirs = (
        objects.build_tree(None, {path: blob for path in paths if (blob := objects.blob(side, path))}) for side in sides
    )
    try:
        found = conflicting_paths(objects.repo.merge_trees(ancestor, ours, theirs))
    except (pygit2.GitError, UnicodeError):  # A name that libgit2 will not take. The merge itself reports that.
        return frozenset()
    # What one alone has changed conflicts with the other only where a file was renamed to it.
    return frozenset(path for path in found if path in shared or not objects.blob(base, path))


def _meeting(paths: frozenset[str], others: frozenset[str]) -> Iterator[str]:
    for path in paths:
        if met := others & {path, *_folders((path,))}:
            yield from (path, *met)


def _folders(paths: Collection[str]) -> set[str]:
    return {path[:end] for path in paths for end, character in enumerate(path) if character == "/"}


@lru_cache(512)
def _changed(folder: Path, fork: str, commit: str) -> frozenset[str]:
    return frozenset(delta.path for delta in Objects(folder).diff(fork, commit))
