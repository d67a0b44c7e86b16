"""The list of branches in the mirror of a board's code repository.

No branch gives its name to a file here, since a name may be too long for this disk, or clash with another in its case
or as its folder. One file lists them, and a ref that is named for its commit keeps each tip."""

import json
import os
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Protocol

import pygit2

from mustered.files import paths
from mustered.model.code import named_refs
from mustered.model.errors import MusteredError, Unreachable
from mustered.store.disk.locks import read_text, replace_durably
from mustered.store.git import git
from mustered.store.git.objects import Objects
from mustered.store.git.remotes import SHA_256
from mustered.store.workspace import Workspace

OWN = ("--git-dir=.", *git.NO_HOOKS)
"""Under `safe.bareRepository=explicit`, git does not find a bare repository that is not named."""
_REFS, _FILE = "refs/tips/", "branches.json"
ALL = ("--branches", f"--glob={_REFS}*")
"""Every tip, as revisions."""
FETCH = ("fetch", "--quiet", "--update-shallow", "--no-tags", "--no-write-fetch-head", "--recurse-submodules=no")
_ATTEMPTS = 3
_IDLE_SHARE = 0.1
"""Of a fetch's time, for the branches that belong to no item."""

_parsed: Callable[[str], Mapping[str, str]] = lru_cache(8)(json.loads)


class Remote(Protocol):
    def __call__(self, *args: str, stdin: bytes = ..., timeout: float = ...) -> str:
        """Runs git in the mirror with the repository's credential."""


def folder_of(workspace: Workspace, repository_id: str) -> Path:
    return workspace.private / "code" / f"{repository_id}.git"


def read(folder: Path) -> Mapping[str, str]:
    """Each branch's tip. A mirror that has no list yet may have branches of its own."""
    if text := read_text(folder / _FILE):
        return _parsed(text)
    return _listed(git.run(folder, *OWN, "for-each-ref", "--format=%(objectname)\t%(refname)", "refs/heads"))


def write(folder: Path, tips: Mapping[str, str]) -> None:
    """It expects the mirror to be held. No commit on the list is ever without its ref."""
    if read_text(folder / _FILE) and read(folder) == tips:
        return
    names = map(os.fsdecode, Objects(folder).repo.raw_listall_references())
    refs = {name for name in names if name.startswith((_REFS, "refs/heads/"))}
    wanted = {_REFS + tip: tip for tip in tips.values()}
    _update(folder, [f"update {ref} {tip}" for ref, tip in wanted.items() if ref not in refs])
    replace_durably(folder / _FILE, json.dumps(tips).encode(), folder / "scratch")
    with suppress(git.GitFailed):  # A ref too many does no harm.
        _update(folder, [f"delete {ref}" for ref in refs - wanted.keys()])


def fetch(folder: Path, remote: Remote, url: str, needed: Collection[str], seconds: float) -> dict[str, str]:
    """The tips to `write`. Only a `needed` branch can fail it. Any other that cannot be had stays as last seen."""
    earlier, there = read(folder), _ask(remote, url)
    objects = Objects(folder)
    have = {tip for tip in earlier.values() if objects.has(tip)}

    def bring(tips: Collection[str], timeout: float) -> None:
        if tips:
            refspecs = "".join(f"{tip}:{_REFS}{tip}\n" for tip in tips).encode()
            remote(*FETCH, "--stdin", "--", url, stdin=refspecs, timeout=timeout)
            have.update(tips)

    for attempts_left in reversed(range(_ATTEMPTS)):
        try:
            bring({there[name] for name in needed if name in there} - have, seconds)
            break
        except Unreachable:  # A branch may have moved since it was listed.
            if not attempts_left or there == (there := _ask(remote, url)):
                raise
    of_items = {tip for name, tip in there.items() if named_refs(name)}
    others = {*there.values()} - have
    failure = _bring_what_can_be(bring, others & of_items, seconds)
    failure = _bring_what_can_be(bring, others - of_items, seconds * (_IDLE_SHARE if needed else 1)) or failure
    objects, known = Objects(folder), {there[name] for name in needed if name in there}
    have -= _unreadable(objects, others & have, of_items, known)
    tips = {name: kept for name, tip in there.items() if (kept := tip if tip in have else earlier.get(name))}
    if failure and not tips:
        raise failure
    return tips


def in_the_way(name: str, others: Collection[str]) -> list[str]:
    """Git keeps no branch whose name is another's folder."""
    return [other for other in others if other.startswith(f"{name}/") or name.startswith(f"{other}/")]


def _ask(remote: Remote, url: str) -> dict[str, str]:
    there = _listed(remote("ls-remote", "--heads", "--", url))
    if any(len(tip) != pygit2.GIT_OID_HEXSZ for tip in there.values()):
        raise Unreachable(f"the repository cannot be used: {SHA_256}")
    return there


def _listed(text: str) -> dict[str, str]:
    lines = text.encode(errors="surrogateescape").decode(errors="replace").split("\n")
    pairs = (line.partition("\trefs/heads/") for line in lines)
    return {name: tip for tip, _, name in pairs if name}


def _bring_what_can_be(
    bring: Callable[[Collection[str], float], None], tips: set[str], seconds: float
) -> MusteredError | None:
    """One broken branch fails a whole fetch, so that is tried again in halves. Returns the last failure."""
    deadline, batches, failure = time.monotonic() + seconds, [sorted(tips)], None
    while batches and (left := deadline - time.monotonic()) > 0:
        try:
            bring(batch := batches.pop(), left)
        except (Unreachable, git.GitFailed) as error:
            failure, half = error, len(batch) // 2
            batches += [batch[:half], batch[half:]] if half else []
    return failure


def _unreadable(objects: Objects, tips: set[str], of_items: set[str], known: set[str]) -> set[str]:
    """Git fetches commits that libgit2 cannot parse. Only an item's branch has its history read."""
    with suppress(pygit2.GitError, ValueError, KeyError):
        walker = objects.repo.walk(None)
        for tip in tips:
            objects.blob(tip, paths.SETTINGS)
        for tip in tips & of_items:
            walker.push(tip)
        for tip in known if tips & of_items else ():
            walker.hide(tip)
        if all(commit.author is not None for commit in walker):
            return set()
    if len(tips) == 1:
        return tips
    half = set(sorted(tips)[::2])
    return _unreadable(objects, half, of_items, known) | _unreadable(objects, tips - half, of_items, known)


def _update(folder: Path, orders: list[str]) -> None:
    if orders:
        stdin = "".join(f"{order}\n" for order in orders).encode(errors="surrogateescape")
        git.run(folder, *OWN, *git.durably(), "update-ref", "--stdin", stdin=stdin)
