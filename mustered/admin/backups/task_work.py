"""The tasks' unpushed work in a backup: the server's own clones, and its copies of what workers have committed."""

import json
import os
import shutil
import stat
import tarfile
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from mustered.admin.backups.archive import CLONES, CODE
from mustered.code.mirrors.mirror import Mirror
from mustered.code.task_clones import clone_folders, clones, large_files, saved_work, shared_objects
from mustered.code.task_clones.clones import KEPT, Kept
from mustered.code.task_clones.saved_work import Label
from mustered.machines import object_stores, run_folders
from mustered.machines.machine import SERVER, Machine
from mustered.model.errors import MusteredError
from mustered.model.frozen import frozen
from mustered.store.disk import temporary_folders
from mustered.store.git import git, lfs, mirror_branches
from mustered.store.json_rows import typed
from mustered.store.session import Session
from mustered.store.state.repositories import REPOSITORIES
from mustered.store.workspace import read_ref

_COPIES = "copies.json"
_IN_MEMORY_BYTES = 8 * 1024 * 1024
_ORDER = {".git": -1, "objects": 1, "lfs": 1}
"""Where git is at work, what is read later must be the newer: objects than refs, and files than commits."""


@frozen
class _Copy:
    label: Label | None
    tip: str | None
    """None where it was pushed."""


def add_commits(session: Session, tar: tarfile.TarFile, staging: Path) -> None:
    """With their whole history, since the repository may have lost some of it by the time of a restore."""
    for board in {repository.id: key for key, repository in REPOSITORIES.all(session.state).items()}.values():
        mirror = Mirror.of(session, board)
        if not (copies := dict(_copies(mirror))):
            continue
        (folder := staging / mirror.repository.id).mkdir()
        (folder / _COPIES).write_text(json.dumps({item_id: asdict(copy) for item_id, copy in copies.items()}))
        if unpushed := [copy.tip for copy in copies.values() if copy.tip]:
            revisions = "".join(f"{tip}\n" for tip in unpushed).encode()
            # Git drafts a pack among its own objects, and the mirror's disk may have turned read-only.
            env = {"GIT_OBJECT_DIRECTORY": str(folder), "GIT_ALTERNATE_OBJECT_DIRECTORIES": "objects"}
            command = (*mirror_branches.OWN, "pack-objects", "--revs", "--quiet", str(folder / "pack"))
            git.run(mirror.folder, *command, stdin=revisions, env=env)
            with suppress(FileNotFoundError):
                shutil.copy(mirror.folder / "shallow", folder)
        tar.add(folder, inside := f"{CODE}/{mirror.repository.id}")
        for pointer in large_files.unpushed(mirror, *unpushed) if unpushed else ():
            if lfs.has(mirror.folder, pointer):
                tar.add(lfs.file(mirror.folder, pointer), f"{inside}/lfs/{pointer.oid}")


def _copies(mirror: Mirror) -> Iterator[tuple[str, _Copy]]:
    for name, kept in KEPT.all(mirror.session.state).items():
        if name.startswith(mirror.repository.id) and kept.machines != (SERVER,):
            label = saved_work.label_of(mirror.folder, kept.item_id)  # First, so that it is never the newer.
            if tip := read_ref(mirror.folder, saved_work.ref(kept.item_id)):
                yield kept.item_id, _Copy(label, tip if mirror.unpushed(tip) else None)


def bring_commits(session: Session, saved: Path, created: str) -> None:
    """A copy that this machine's mirror has stays, unless it is older than the backup's."""
    for board in {repository.id: key for key, repository in REPOSITORIES.all(session.state).items()}.values():
        mirror = Mirror.of(session, board)
        folder = saved / mirror.repository.id
        stated = json.loads((folder / _COPIES).read_bytes()) if folder.exists() else {}
        copies = {item_id: typed(_Copy, copy) for item_id, copy in stated.items()}
        _bring_objects(mirror, folder)
        for item_id in {*copies, *(file.name for file in (mirror.folder / saved_work.LABELS).glob("[!.]*"))}:
            copy, label = copies.get(item_id, _Copy(None, None)), saved_work.label_of(mirror.folder, item_id)
            if label and label.changed[:19] >= (copy.label.changed if copy.label else created)[:19]:
                continue
            ref = saved_work.ref(item_id)
            mirror.run(*git.durably(), "update-ref", *((ref, copy.tip) if copy.tip else ("-d", ref)))
            saved_work.set_label(mirror.folder, item_id, copy.label)


def _bring_objects(mirror: Mirror, folder: Path) -> None:
    if (folder / "shallow").exists() and not mirror.tips():
        shutil.copy(folder / "shallow", mirror.folder)
    for file in sorted(folder.glob("pack-*"), key=lambda file: file.suffix == ".idx"):  # Git finds a pack by its index.
        _move_whole(file, mirror.folder / "objects/pack" / file.name)
    for file in folder.glob("lfs/*"):
        _move_whole(file, lfs.file(mirror.folder, lfs.Pointer(file.name, file.stat().st_size)))


def add_clones(session: Session, tar: tarfile.TarFile) -> Iterator[str]:
    """Those with unpushed work, less their ignored files. Yields a note for each file that cannot be read."""
    borrowed: set[Path] = set()
    for name, kept in KEPT.all(session.state).items():
        clone = clones.Clone(session, run_folders.clones(session) / name, kept, Machine(session))
        with clone_folders.held(clone.folder):
            if clone.folder.exists():
                yield from _add_clone(clone, tar, borrowed)


def _add_clone(clone: clones.Clone, tar: tarfile.TarFile, borrowed: set[Path]) -> Iterator[str]:
    inside, ignored = f"{CLONES}/{clone.folder.name}", set()
    with suppress(MusteredError):  # Where git cannot tell, everything is kept.
        if not clone.holds_unpushed_work():
            return
        listed = clone.run("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
        ignored = {f"{inside}/{path.rstrip('/')}" for path in listed.split("\0")}
    for path in _add(tar, None, str(clone.folder), inside, ignored):
        yield f"{path.removeprefix(f'{inside}/')} in the clone of {clone.kept.ref} cannot be read, and is left out."
    with shared_objects.held(clone.session, SERVER, clone.folder.name.partition("-")[0]):
        for file in shared_objects.files_of(clone.folder):
            if file not in borrowed:
                tar.add(file, f"{CLONES}/{file.relative_to(clone.folder.parent)}")
                borrowed.add(file)


def _add(tar: tarfile.TarFile, above: int | None, name: str, inside: str, ignored: Collection[str]) -> Iterator[str]:
    """Each step is opened from the one before, so a run that swaps a file for a link has nothing else copied."""
    if inside in ignored or (inside.endswith(".lock") and "/.git/" in inside):
        return
    entry = tarfile.TarInfo(inside)
    try:
        if stat.S_ISLNK(mode := os.lstat(name, dir_fd=above).st_mode):
            entry.type, entry.linkname = tarfile.SYMTYPE, os.readlink(name, dir_fd=above)
        elif stat.S_ISDIR(mode) or stat.S_ISREG(mode):
            descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=above)
        else:
            return
    except OSError as error:
        yield from [inside] * (not isinstance(error, FileNotFoundError))
        return
    if entry.issym():
        tar.addfile(entry)
        return
    try:
        found = os.fstat(descriptor)
        entry.mode, entry.mtime = stat.S_IMODE(found.st_mode), int(found.st_mtime)
        if stat.S_ISDIR(found.st_mode):
            entry.type = tarfile.DIRTYPE
            tar.addfile(entry)
            for inner in sorted(os.listdir(descriptor), key=lambda inner: (_ORDER.get(inner, 0), inner)):  # noqa: PTH208
                yield from _add(tar, descriptor, inner, f"{inside}/{inner}", ignored)
        elif stat.S_ISREG(found.st_mode):
            _add_file(tar, entry, descriptor)
    finally:
        os.close(descriptor)


def _add_file(tar: tarfile.TarFile, entry: tarfile.TarInfo, descriptor: int) -> None:
    """Through a copy, since a tar states a file's size first, and that may change."""
    with open(descriptor, "rb", closefd=False) as file, tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES) as copy:
        shutil.copyfileobj(file, copy)
        entry.size = copy.tell()
        copy.seek(0)
        tar.addfile(entry, copy)


def bring_clones(session: Session, replaced: Path, records: Mapping[str, Kept], saved: Path) -> None:
    """A clone that this machine has is never older than the backup's. It may be newer than the backup's state."""
    folder = run_folders.clones(session)
    for name in records.keys() - KEPT.keys(session.state):
        if (replaced / name).exists():
            KEPT.put(session.state, name, records[name])
    for clone in (*replaced.glob("[!.]*"), *saved.glob("[!.]*")):
        if clone.suffix not in clone_folders.PASSING and not os.path.lexists(folder / clone.name):
            with shared_objects.following(clone, folder / clone.name):
                _move_whole(clone, folder / clone.name)
    if replaced != folder:
        temporary_folders.remove(object_stores.folder(replaced))


def _move_whole(source: Path, target: Path) -> None:
    """Between disks a move is a copy, and half of one must not get the name."""
    if os.path.lexists(target):
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        source.rename(target)
    except OSError:
        with temporary_folders.folder(target.parent) as aside:
            shutil.move(source, aside / target.name)
            (aside / target.name).rename(target)
