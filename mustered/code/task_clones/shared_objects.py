"""The store of git objects that the clones of a repository share on each machine, and read as git's alternates.

It is not the mirror, which also has other tasks' work and other branches. It holds the history of the development and
production branches, and of their submodules: what each of those clones would otherwise have a copy of.

A store only grows. It is no repository, so no `git gc` prunes it. Where a branch has lost a commit, new clones get a
new store, so that they cannot read what was purged, and the old store goes with its last clone."""

import hashlib
import json
import os
import shutil
import time
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path

from mustered.code.mirrors.mirror import Mirror
from mustered.code.task_clones import clone_folders, file_transfer
from mustered.code.task_clones.clone_folders import SECONDS, Spot
from mustered.machines import file_operations, object_stores, run_folders
from mustered.machines.machine import SERVER, Here, Machine, operation
from mustered.model.errors import MusteredError
from mustered.model.frozen import frozen
from mustered.model.names import new_id
from mustered.store.disk import temporary_folders
from mustered.store.disk.locks import locked, read_text, replace_durably, sync
from mustered.store.git import git, mirror_branches, packs
from mustered.store.git.objects import Objects
from mustered.store.json_rows import typed
from mustered.store.session import Session

_CONTENTS, _INCOMING = "contents.json", "incoming"
_OWN = ""
"""The repository's key in `Store.tips`. A submodule's is the name of its mirror."""
_MOST_TIPS = 20
_IDLE_SECONDS = 30 * 24 * 3600
# Nothing is deleted, so what git takes for unreachable stays too.
_COPY_IN = """
find .git -type f -path '*/objects/info/alternates' | while read -r file; do
    git --git-dir="${file%/objects/info/alternates}" --work-tree=. "$@" repack -a -q && rm "$file" || exit
done"""


@frozen
class Store:
    name: str
    tips: dict[str, list[str]]
    """The commits whose whole history it has."""
    reach: list[str]
    """It has nothing of the repository but these commits' history. They are ahead of `tips` while a pack arrives."""


def share(mirror: Mirror, machine: Machine, spot: Spot, *, is_new: bool = False) -> list[str]:
    """Bring the clone's store up to date. Returns the commits whose history the clone finds there."""
    repository, objects = mirror.repository, mirror.objects
    branches = (repository.development, repository.production)
    # Another board's branches are not this one's to read, and a shallow history is of no use without its ends.
    ends = read_text(mirror.folder / "shallow")
    family = f"{repository.id}-{hashlib.sha256(json.dumps([branches, ends]).encode()).hexdigest()[:8]}"
    with held(mirror.session, machine.name, repository.id):
        tips = sorted({tip for branch in branches if (tip := mirror.tip(branch))})
        if not (store := machine.do(_borrow, spot, family if is_new else None)):
            return []  # A full copy, as 0.1.0 made them.
        is_purged = not all(any(objects.is_ancestor(old, tip) for tip in tips) for old in store.reach)
        if is_purged or not store.name.startswith(family):
            if not is_new:
                return list(filter(objects.has, store.tips.get(_OWN, ())))
            store = machine.do(_borrow, spot, family, afresh=True)
            assert store
        if tips != store.tips.get(_OWN):
            _extend(objects, machine, spot, replace(store, tips={**store.tips, _OWN: tips}, reach=tips), store, _OWN)
        return tips


def share_submodule(
    mirror: Mirror, machine: Machine, spot: Spot, source: Objects, commits: Collection[str]
) -> list[str]:
    """As `share`, for the submodule at `spot`. `commits` are those that the two branches point to."""
    key = source.git_dir.name
    with held(mirror.session, machine.name, mirror.repository.id):
        if not (store := machine.do(_borrow, spot, None)):
            return []
        known = store.tips.get(key, [])
        if new := [commit for commit in commits if commit not in known]:
            known = [*known, *new][-_MOST_TIPS:]
            _extend(source, machine, spot, replace(store, tips={**store.tips, key: known}), store, key)
        return list(filter(source.has, known))


def held(session: Session, machine: str, repository_id: str) -> AbstractContextManager[None]:
    """For whatever changes or copies that repository's stores on that machine."""
    name = f"{repository_id}-shared-{hashlib.sha256(machine.encode()).hexdigest()[:8]}"
    return clone_folders.held(run_folders.clones(session) / name)


def _extend(source: Objects, machine: Machine, spot: Spot, after: Store, before: Store, key: str) -> None:
    excluded = (f"^{commit}" for commit in before.tips.get(key, ()) if source.has(commit))
    revisions = "".join(f"{line}\n" for line in (*after.tips[key], *excluded)).encode()

    def pack(into: Path) -> None:
        # Git drafts a pack among its own objects, which may be on another disk.
        env = {"GIT_OBJECT_DIRECTORY": str(into), "GIT_ALTERNATE_OBJECT_DIRECTORIES": "objects"}
        command = ("pack-objects", "--revs", "--quiet", "--non-empty", "--delta-base-offset", str(into / "pack"))
        git.run(source.git_dir, *mirror_branches.OWN, *command, stdin=revisions, env=env, timeout=SECONDS)

    incoming = machine.do(_expect, spot, replace(before, reach=after.reach))
    if machine.name == SERVER:
        pack(machine.here.path(incoming))
    else:
        with temporary_folders.folder(machine.session.workspace.private) as folder:
            pack(folder)
            for file in folder.glob("pack-*"):
                file_transfer.send(machine, file, f"{incoming}/{file.name}")
    machine.do(_take_in, spot, after)


@operation
def _borrow(here: Here, spot: Spot, family: str | None, afresh: bool = False) -> Store | None:
    """With a `family`, the clone is new, and gets the latest of those stores."""
    clone = here.path(spot.folder)
    if family:
        with _listing(clone.parent) as stores:
            latest = max(stores.glob(f"{family}-*"), default=None)
            if afresh or not latest:
                number = int(latest.name.split("-")[2]) + 1 if latest else 0
                latest = stores / f"{family}-{number:06}-{new_id(6)}"
            latest.mkdir(exist_ok=True)
            os.utime(latest)
            _lend(latest, clone)
    if not (store := object_stores.store_of(clone)):
        return None
    (store / "objects/pack").mkdir(parents=True, exist_ok=True)
    for git_dir in {clone / spot.git_dir, *_of_submodules(clone)}:
        _point(clone, git_dir / "objects", store / "objects")
    text = read_text(store / _CONTENTS)
    return typed(Store, json.loads(text)) if text else Store(store.name, {}, [])


def _point(clone: Path, objects: Path, shared: Path) -> None:
    """The relative path holds wherever the state folder is moved. Git LFS reads only an absolute one.

    They are written anew after such a move, or where an agent has changed them."""
    lines = os.fsencode(f"{os.path.relpath(shared, objects)}\n{shared}\n")
    parts = (*objects.relative_to(clone).parts, "info", "alternates")
    with file_operations.opened_below(clone, parts, os.O_RDWR | os.O_CREAT) as file:
        if file.read(len(lines) + 1) != lines:
            file.seek(0)
            file.write(lines)
            file.truncate()


def _of_submodules(clone: Path) -> Iterator[Path]:
    modules = clone / ".git/modules"
    for folder, inner, files in os.walk(modules) if modules.resolve() == clone.resolve() / ".git/modules" else ():
        if "HEAD" in files:
            inner[:] = {"modules"}.intersection(inner)
            yield Path(folder)


@operation
def _expect(here: Here, spot: Spot, contents: Store) -> str:
    """Returns an empty folder for the pack."""
    store = _note(here, spot, contents)
    temporary_folders.remove(incoming := store / _INCOMING)
    incoming.mkdir()
    return run_folders.name_of(here.state, incoming)


@operation
def _take_in(here: Here, spot: Spot, contents: Store) -> None:
    store = object_stores.store_of(here.path(spot.folder))
    assert store
    for file in _in_order(store / _INCOMING):
        file.replace(store / "objects/pack" / file.name)
    sync(store / "objects/pack")
    _note(here, spot, contents)
    if len(list(store.glob("objects/pack/*.pack"))) > packs.MOST_PACKS and packs.can_roll_up({}):
        with suppress(MusteredError), temporary_folders.folder(store) as folder:
            git.run(folder, "init", "--bare", "--quiet", "--template=")
            env = {"GIT_OBJECT_DIRECTORY": str(store / "objects")}
            git.run(folder, *mirror_branches.OWN, *packs.ROLL_UP, "-n", env=env, timeout=SECONDS)


def _note(here: Here, spot: Spot, contents: Store) -> Path:
    store = object_stores.store_of(here.path(spot.folder))
    assert store
    replace_durably(store / _CONTENTS, json.dumps(asdict(contents)).encode(), store / "scratch")
    return store


def _lend(store: Path, clone: Path) -> None:
    (loan := object_stores.loan(clone)).parent.mkdir(exist_ok=True)
    replace_durably(loan, store.name.encode(), loan.parent.with_name("scratch"))


def _in_order(folder: Path) -> list[Path]:
    """Git finds a pack by its index, so that comes last."""
    return sorted(folder.glob("pack-*"), key=lambda file: file.suffix == ".idx")


@contextmanager
def _listing(clones: Path) -> Iterator[Path]:
    """Yields the folder of the stores, while no other gives one a borrower or removes one."""
    (stores := object_stores.folder(clones) / "stores").mkdir(parents=True, exist_ok=True)
    with locked(stores.with_name("stores.lock")):
        yield stores


@operation
def make_whole(here: Here, spot: Spot) -> None:
    """Give a clone its own copy of what it borrows, so that a person can move it anywhere. No run may be in it."""
    clone, copying = here.path(spot.folder), clone_folders.steps(_COPY_IN, *git.durably())
    if object_stores.store_of(clone) and not clone_folders.git_in(here, spot, *copying).returncode:
        object_stores.loan(clone).unlink()


@operation
def tidy(here: Here) -> None:
    """Remove the stores that no clone borrows from. The latest waits a month for the next clone."""
    if not object_stores.folder(clones := here.path("clones")).exists():
        return
    with temporary_folders.folder(clones) as trash, _listing(clones) as stores:
        used = set()
        for loan in stores.with_name("loans").glob("*"):
            # In the order in which a clone has these names.
            if any((clones / f"{loan.name}{end}").exists() for end in (*clone_folders.PASSING, "")):
                used.add(read_text(loan))
            else:
                loan.unlink()
        latest = {store.name.rsplit("-", 2)[0]: store for store in sorted(stores.iterdir())}.values()
        for store in [store for store in stores.iterdir() if store.name not in used]:
            if store not in latest or store.stat().st_mtime < time.time() - _IDLE_SECONDS:
                store.rename(trash / store.name)


def files_of(clone: Path) -> list[Path]:
    """All that it borrows, in the order in which to copy that. It expects the store to be held."""
    if not (store := object_stores.store_of(clone)):
        return []
    return [*_in_order(store / "objects/pack"), *store.glob(_CONTENTS), object_stores.loan(clone)]


@contextmanager
def following(clone: Path, target: Path) -> Iterator[None]:
    """Around moving a clone to another folder of clones. What it borrows is there first."""
    with _listing(target.parent) as stores:
        if store := object_stores.store_of(clone):
            for file in (file for file in files_of(clone) if file.is_relative_to(store)):
                _copy(file, stores / file.relative_to(store.parent))
            _lend(stores / store.name, target)
        else:
            object_stores.loan(target).unlink(missing_ok=True)
        yield


def _copy(file: Path, target: Path) -> None:
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        with temporary_folders.folder(target.parent) as aside:
            sync(draft := Path(shutil.copy(file, aside)))
            draft.rename(target)
