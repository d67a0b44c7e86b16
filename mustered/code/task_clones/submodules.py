"""Checking out a clone's submodules. They come from the server, as its commits do, and never by the clone's own git.

A submodule follows its pointer, unless an agent has moved it. One that cannot follow is emptied, since the next commit
would otherwise move the pointer back."""

import posixpath
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from mustered.code.mirrors import submodule_addresses
from mustered.code.mirrors.mirror import FETCH_SECONDS, Mirror
from mustered.code.mirrors.submodule_addresses import Declared
from mustered.code.mirrors.submodule_mirrors import SubmoduleMirror
from mustered.code.task_clones import clone_folders, commit_transfer, large_files, shared_objects
from mustered.code.task_clones.clone_folders import Spot
from mustered.machines.machine import Here, Machine, WorkerLost, operation
from mustered.model.errors import MusteredError, Refused
from mustered.model.names import one_line
from mustered.store.git.objects import Objects

_FETCHED = "refs/mustered/fetched/"
_POINTER = re.compile(r"^160000 ([0-9a-f]{40}) (\d)\t(.*)$", re.MULTILINE)
_LIST = f"""
git {" ".join(submodule_addresses.READ)} :{submodule_addresses.FILE} 2> /dev/null
git config -z --local --get-regexp '^mustered[.]submodule$'
git ls-files --stage | grep '^160000 ' || :"""
_IS_A_FOLDER = 'test "$(cd "./$1" 2> /dev/null && pwd -P)" = "$(pwd -P)/$1"'
"""No part of its path is a link."""
# `mustered.placed` is the commit that the submodule and its pointer last agreed on.
_LOOK = f"""
{_IS_A_FOLDER} && cd "./$1" && test ! -d .git || {{ echo moved; exit; }}
test -f .git || {{ test -z "$(ls -A)" && echo behind || echo occupied; exit; }}
test -e "$(git rev-parse --git-path index)" || {{ echo behind; exit; }}
case $(git rev-parse HEAD) in
    "$2") git config mustered.placed "$2" && echo there;;
    "$(git config mustered.placed)") echo behind;;
    *) echo moved
esac"""
_CONNECT = """
path=$1 git_dir=$2 to_git_dir=$3 to_path=$4 name=$5 url=$6 ends=$7
if ! test -f "./$path/.git"; then
    git init --quiet --bare --template= "./$git_dir" && rm -f "./$git_dir/index" &&
    git config --file "./$git_dir/config" core.bare false &&
    git config --file "./$git_dir/config" core.worktree "$to_path" &&
    git config "submodule.$name.url" "$url" && git config "submodule.$name.active" true &&
    git config --fixed-value --replace-all -- mustered.submodule "$path" "$path" &&
    echo "gitdir: $to_git_dir" > "./$path/.git" || exit
fi
test -z "$ends" || echo "$ends" >> "./$git_dir/shallow\""""
_MOVE = """
git checkout --quiet --detach "$1" ||
{ git stash --quiet --include-untracked && git checkout --quiet --detach "$1"; } &&
git config mustered.placed "$1\""""
_EMPTY = f"""
if {_IS_A_FOLDER} && test -f "./$1/.git"; then
    keep='! test -e "$(git rev-parse --git-path index)" || git stash --quiet --include-untracked'
    (cd "./$1" && git submodule --quiet foreach --recursive "$keep" && eval "$keep") && rm -rf "./$1" || exit
    git checkout --quiet -- ":(literal)$1" 2> /dev/null
fi
git config --fixed-value --unset-all -- mustered.submodule "$1" || :"""
_NOTE_PLACES = """
note='test "$(git rev-parse HEAD)" != "$sha1" || git config mustered.placed "$sha1"'
git submodule --quiet foreach --recursive "$note" || :"""
_OWN_COMMITS = f"""
find .git/modules -type d -name objects -prune | while read -r objects; do
    test ! -f "${{objects%/*}}/HEAD" ||
    git --git-dir="${{objects%/*}}" --work-tree=. rev-list -1 --all --reflog --not --glob='{_FETCHED}*' -- || exit
done"""


@dataclass
class _Parent:
    """The clone, or a submodule in it that may have submodules of its own."""

    spot: Spot
    url: str
    objects: Objects | None
    shared: Sequence[str]
    """Its commits that the development and production branches lead to. Every clone may read what they point to."""


def check_out(mirror: Mirror, machine: Machine, spot: Spot, *, is_complete: bool = False) -> list[str]:
    """Returns what is missing, and why. With `is_complete`, no limit leaves Git LFS files as pointers."""
    repository, troubles, count = mirror.repository, list[str](), 0
    tips = [tip for branch in (repository.development, repository.production) if (tip := mirror.tip(branch))]
    parents = [_Parent(spot, repository.url, mirror.objects, tips)]
    deadline = time.monotonic() + FETCH_SECONDS
    for parent in parents:  # It grows.
        for each, commit in _pointers(machine, parent.spot):
            if (count := count + 1) > submodule_addresses.MOST:
                return [*troubles, f"it has more than {submodule_addresses.MOST} submodules"]
            if time.monotonic() > deadline:
                return [
                    *troubles,
                    f"its submodules took over {FETCH_SECONDS // 60} minutes, and the rest were left out",
                ]
            try:
                if placed := _place(mirror, machine, parent, each, commit):
                    parents.append(placed)
                    source = SubmoduleMirror(mirror, placed.url)
                    large_files.check_out(source, machine, placed.spot, None if is_complete else "HEAD")
            except WorkerLost:
                raise
            except MusteredError as error:
                path, hint = posixpath.join(parent.spot.inside, each.path), f" ({error.hint})" * bool(error.hint)
                text = f"the submodule {path} lacks files: {error.message}{hint}"
                troubles.append(one_line(mirror.session.mask(text)))
    return troubles


def note_places(machine: Machine, spot: Spot) -> None:
    """Before pointers change. A submodule that an agent has moved, and committed so, then follows again."""
    if machine.do(_has_any, spot):
        _run(machine, spot, _NOTE_PLACES)


def empty(machine: Machine, spot: Spot) -> bool:
    """Where their files are in git's way. `check_out` fills them again. False where there is none."""
    for each, _ in (found := list(_pointers(machine, spot))):
        _run(machine, spot, _EMPTY, each.path)
    return bool(found)


def hold_commits(machine: Machine, spot: Spot) -> bool:
    """Whether one has a commit or a stash that exists nowhere else."""
    return machine.do(clone_folders.exists, f"{spot.folder}/.git/modules") and bool(_run(machine, spot, _OWN_COMMITS))


def _pointers(machine: Machine, spot: Spot) -> Iterator[tuple[Declared, str]]:
    """As the index has them. What is left of a submodule that is gone would be committed again, so it is removed."""
    if not machine.do(_has_any, spot):
        return
    settings, _, entries = _run(machine, spot, _LIST).rpartition("\0")
    pointers = {path: commit if stage == "0" else None for commit, stage, path in _POINTER.findall(entries)}
    for path in re.findall("(?:^|\0)mustered[.]submodule\n([^\0]*)", settings):
        if path not in pointers and submodule_addresses.is_plain(path):
            _run(machine, spot, _EMPTY, path)
    for each in submodule_addresses.declared(settings):
        if commit := pointers.get(each.path):
            yield each, commit


def _place(mirror: Mirror, machine: Machine, parent: _Parent, each: Declared, commit: str) -> _Parent | None:
    """None where an agent has it somewhere else."""
    if not (submodule_addresses.is_plain(each.name) and submodule_addresses.is_plain(each.path)):
        raise Refused("its name or path leads out of its folder")
    above = parent.spot
    spot = replace(
        above, inside=posixpath.join(above.inside, each.path), git_dir=f"{above.git_dir}/modules/{each.name}"
    )
    pointed = (submodule_addresses.pointer(parent.objects, c, each.path) for c in parent.shared if parent.objects)
    shared = [commit] if commit in pointed else []
    state = _run(machine, above, _LOOK, each.path, commit)
    if state == "moved":
        return None
    if state == "occupied":
        raise Refused("other files are in its folder")
    try:
        source = SubmoduleMirror(mirror, submodule_addresses.resolve(parent.url, each.url))
        if state == "behind":
            source.fetch(commit)
            _connect(machine, above, spot, each, commit_transfer.shallow_ends(objects := source.objects))
            known = shared_objects.share_submodule(mirror, machine, spot, objects, shared)
            commit_transfer.deliver(objects, machine, spot, {_FETCHED + commit: commit}, known)
            _run(machine, spot, _MOVE, commit)
    except MusteredError:
        with suppress(Refused):
            if state == "behind":
                _run(machine, above, _EMPTY, each.path)
        raise
    return _Parent(spot, source.url, source.objects if source.has(commit) else None, shared)


def _connect(machine: Machine, above: Spot, spot: Spot, each: Declared, shallow_ends: str | None) -> None:
    """As git lays a submodule out, so that `git submodule` works on it."""

    def way(start: str, end: str) -> str:
        return posixpath.relpath(f"/{end}", f"/{start}")

    ways = (way(above.inside, spot.git_dir), way(spot.inside, spot.git_dir), way(spot.git_dir, spot.inside))
    _run(machine, above, _CONNECT, each.path, *ways, each.name, each.url, shallow_ends or "")


def _run(machine: Machine, spot: Spot, script: str, *args: str) -> str:
    worked, said = machine.do(clone_folders.attempt, spot, clone_folders.steps(script, *args))
    if not worked:
        raise Refused(f"git failed in a submodule: {machine.session.mask(said)[-500:]}")
    return said


@operation
def _has_any(here: Here, spot: Spot) -> bool:
    clone = here.path(spot.folder)
    return (clone / spot.inside / submodule_addresses.FILE).exists() or (clone / spot.git_dir / "modules").exists()
