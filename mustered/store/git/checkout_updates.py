"""Bringing a checkout's index and files along with a commit, while keeping a person's uncommitted work."""

import hashlib
import os
import posixpath
import shutil
from collections.abc import Iterable, Mapping, Set
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from mustered.files.merge import merge
from mustered.model.errors import UncommittedEdit
from mustered.store.disk.disk_errors import disk_failed
from mustered.store.disk.locks import sync
from mustered.store.git import attributes, board_lfs, checkouts, git
from mustered.store.git.checkouts import Checkout
from mustered.store.git.objects import Blob, Delta, Objects

_MANY_PATHS = 200
_REPLANS = 20


@dataclass
class Plan:
    """The version that each path takes in the index and on disk. None removes it."""

    deltas: list[Delta] = field(default_factory=list)
    index: dict[str, Blob | None] = field(default_factory=dict)
    files: dict[str, Blob | None] = field(default_factory=dict)
    seen: dict[str, bytes | None] = field(default_factory=dict)
    """A digest of what was on disk when this was planned."""
    pointers: Set[str] = frozenset()
    """Files in Git LFS whose content is not here. They are written as they are stored, with no wait for the network."""


class _Folders:
    """The folders above paths, each looked at once: an import writes thousands of files into a few new ones."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._seen: dict[str, tuple[str | None, bool]] = {"": (None, False)}

    def missing(self, path: str) -> str | None:
        """The topmost that does not exist."""
        return self._look(posixpath.dirname(path))[0]

    def hold_a_link(self, path: str) -> bool:
        return self._look(posixpath.dirname(path))[1]

    def _look(self, folder: str) -> tuple[str | None, bool]:
        if folder not in self._seen:
            above = self._look(posixpath.dirname(folder))
            if not any(above):
                above = None if os.path.lexists(self._root / folder) else folder, (self._root / folder).is_symlink()
            self._seen[folder] = above
        return self._seen[folder]


def plan(objects: Objects, checkout: Checkout, deltas: list[Delta], *, resuming: bool) -> Plan:
    """Refuses where a person changed the same field. When `resuming` after a crash, their version stays."""
    checkouts.share_keys(objects.git_dir, checkout)
    staged, sparse = _staged(checkout, [delta.path for delta in deltas])
    folders = _Folders(checkout.root)
    seen = {d.path: None if folders.missing(d.path) else _digest_of(checkout.root / d.path) for d in deltas}
    result = Plan(deltas, seen=seen)
    on_disk = versions_on_disk(objects, checkout, {delta.path: delta.old for delta in deltas})
    for path in _respelled(checkout, deltas, on_disk):
        del on_disk[path]
    for delta in deltas:
        if delta.path in sparse:
            on_disk.setdefault(delta.path, staged[delta.path])
        for target, present in ((result.index, staged), (result.files, on_disk)):
            try:
                wanted = _carry(objects, delta, present.get(delta.path))
            except UncommittedEdit:
                if not resuming:
                    raise
            else:
                if wanted != present.get(delta.path):
                    target[delta.path] = wanted
    result.pointers = board_lfs.missing(objects, result.files.items()).keys()
    return result


def _respelled(checkout: Checkout, deltas: list[Delta], on_disk: Mapping[str, Blob]) -> list[str]:
    """New paths that only seem to exist: where a disk ignores letter case, each names a file that is to be removed."""

    def inode(delta: Delta) -> int:
        return (checkout.root / delta.path).lstat().st_ino

    present = [delta for delta in deltas if delta.path in on_disk]
    going = {inode(d) for d in present if d.old and not d.new and on_disk[d.path].id == d.old.id}
    return [delta.path for delta in present if not delta.old and inode(delta) in going]


def _carry(objects: Objects, delta: Delta, present: Blob | None) -> Blob | None:
    old, new, theirs = (blob and blob.id for blob in (delta.old, delta.new, present))
    if theirs in (old, new):
        return delta.new
    if not (delta.old and delta.new and present):
        raise UncommittedEdit(delta.path, "the whole file")
    sides = (objects.data(blob) for blob in (delta.old, present, delta.new))
    merged = merge(delta.path, next(sides), next(sides), next(sides), git.merge_lines)
    if merged.clashes:
        raise UncommittedEdit(delta.path, merged.clashes[0].field)
    return objects.store(merged.data, like=present)


def _staged(checkout: Checkout, paths: list[str]) -> tuple[dict[str, Blob], set[str]]:
    """The index's version of each path, and the paths that a sparse checkout keeps off the disk."""
    only = paths if len(paths) < _MANY_PATHS else []
    staged, sparse, wanted = {}, set(), set(paths)
    for entry in _git(checkout, "ls-files", "--stage", "-t", "-z", "--", *only).split("\0"):
        details, _, path = entry.partition("\t")
        if path in wanted:
            tag, mode, blob_id, stage = details.split()
            if stage != "0":
                raise UncommittedEdit(path, "an unresolved conflict")
            staged[path] = Blob(blob_id, int(mode, 8))
            if tag == "S":
                sparse.add(path)
    return staged, sparse


def versions_on_disk(objects: Objects, checkout: Checkout, expected: Mapping[str, Blob | None]) -> dict[str, Blob]:
    """What git would store for each of these files that exists, after line-end and other filters."""
    found, changed, folders = {}, [], _Folders(checkout.root)
    for path, blob in expected.items():
        if folders.hold_a_link(path) or (not folders.missing(path) and (checkout.root / path).is_dir()):
            raise UncommittedEdit(path, "a folder or link in its place")
        if folders.missing(path):
            continue
        file = checkout.root / path
        if file.is_symlink():
            found[path] = objects.store(os.fsencode(file.readlink()))
        elif file.exists() and blob and file.read_bytes() == objects.data(blob):
            found[path] = blob
        elif file.exists():
            changed.append(path)
    for start in range(0, len(changed), _MANY_PATHS):
        batch = changed[start : start + _MANY_PATHS]
        ids = _git(checkout, "hash-object", "-w", "--", *batch).split()
        found |= {path: Blob(blob_id) for path, blob_id in zip(batch, ids, strict=True)}
    return found


def prepare(checkout: Checkout, wanted: Plan) -> None:
    """Write the new index and files aside. Nothing that git or a person sees changes yet."""
    scratch = _scratch(checkout)
    shutil.rmtree(scratch.parent, ignore_errors=True)
    scratch.mkdir(parents=True)
    if (checkout.git_dir / "index").exists():
        os.link(checkout.git_dir / "index", scratch / "index")
    _update_index(checkout, scratch / "index", wanted.index.items())
    sync(scratch / "index")
    _prepare_files(checkout, wanted)


def _prepare_files(checkout: Checkout, wanted: Plan) -> None:
    scratch = _scratch(checkout)
    (scratch / "files.index").unlink(missing_ok=True)
    shutil.rmtree(scratch / "files", ignore_errors=True)
    written = {path: blob for path, blob in wanted.files.items() if blob}
    if not written:
        return
    entries, env = written, {}
    if any(posixpath.basename(path) == attributes.FILE for path in wanted.files):
        # Git would go by the attributes that are still on disk. In an empty work tree it goes by the index.
        entries = _staged(checkout, list(attributes.files_above(written) - wanted.files.keys()))[0] | written
        (scratch / "files").mkdir()
        env = {"GIT_DIR": str(checkout.git_dir), "GIT_WORK_TREE": str(scratch / "files")}
    _update_index(checkout, scratch / "files.index", entries.items())
    command = ("checkout-index", "--force", f"--prefix={scratch}/files/", "-z", "--stdin")
    for paths, more in ((written.keys() - wanted.pointers, {}), (wanted.pointers, {"GIT_LFS_SKIP_SMUDGE": "1"})):
        if names := "\0".join(paths).encode():
            _git(checkout, *command, stdin=names, index=scratch / "files.index", env=env | more)
    sync(*(scratch / "files" / path for path, blob in written.items() if blob.is_file))


def replace_files(objects: Objects, checkout: Checkout, wanted: Plan) -> None:
    """A file that a person saved since the plan was made is merged again. If they keep saving, theirs stays."""
    for _ in range(_REPLANS):
        in_order = sorted(_after_new_folders(checkout, wanted), key=lambda path: wanted.files[path] is not None)
        saved = {path for path in in_order if not _replace_file(checkout, wanted, path)}
        folders = {checkout.root / folder for path in wanted.files for folder in Path(path).parents}
        sync(*(folder for folder in folders if folder.is_dir()))
        if not saved:
            return
        wanted = plan(objects, checkout, [delta for delta in wanted.deltas if delta.path in saved], resuming=True)
        _prepare_files(checkout, wanted)


def _after_new_folders(checkout: Checkout, wanted: Plan) -> list[str]:
    """Move each folder that is all new into place at once. Returns the paths that remain."""
    folders, moved = _Folders(checkout.root), set()
    new = {path: folders.missing(path) for path, blob in wanted.files.items() if blob and wanted.seen[path] is None}
    for folder in set(filter(None, new.values())):
        # It fails if someone has put a file there meanwhile.
        with suppress(OSError):
            (_scratch(checkout) / "files" / folder).rename(checkout.root / folder)
            moved.add(folder)
    return [path for path in wanted.files if new.get(path) not in moved]


def _replace_file(checkout: Checkout, wanted: Plan, path: str) -> bool:
    file = checkout.root / path
    if _digest_of(file) != wanted.seen[path]:
        return False
    if wanted.files[path]:
        file.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(_scratch(checkout) / "files" / path, file)
    else:
        file.unlink(missing_ok=True)
        with suppress(OSError):
            os.removedirs(file.parent)
    return True


def _digest_of(file: Path) -> bytes | None:
    with suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return hashlib.sha256(os.fsencode(file.readlink()) if file.is_symlink() else file.read_bytes()).digest()
    return None


def replace_index(checkout: Checkout) -> None:
    (_scratch(checkout) / "index").replace(checkout.git_dir / "index")
    sync(checkout.git_dir)
    shutil.rmtree(_scratch(checkout).parent, ignore_errors=True)


def _scratch(checkout: Checkout) -> Path:
    """Each process has its own, since a git that a killed writer started runs on."""
    return checkout.git_dir / "mustered-next" / str(os.getpid())


def _update_index(checkout: Checkout, index: Path, entries: Iterable[tuple[str, Blob | None]]) -> None:
    rows = (f"{blob.mode:o} {blob.id}\t{path}\0" if blob else f"0 {'0' * 40}\t{path}\0" for path, blob in entries)
    # A throwaway index must not be split or sparse: both would touch what the real one shares.
    plain = ("-c", "core.splitIndex=false", "-c", "index.sparse=false") if index.name != "index" else ()
    _git(checkout, *plain, "update-index", "-z", "--index-info", stdin="".join(rows).encode(), index=index)


def _git(
    checkout: Checkout, *args: str, stdin: bytes = b"", index: Path | None = None, env: Mapping[str, str] | None = None
) -> str:
    env = {**(env or {}), **({"GIT_INDEX_FILE": str(index)} if index else {})}
    try:
        return git.run(
            Path(env.get("GIT_WORK_TREE", checkout.root)),
            *git.NO_HOOKS,
            "-c",
            "core.fsmonitor=false",
            *args,
            stdin=stdin,
            env=env,
        )
    except git.GitFailed as error:
        if "unable to write" in error.output:  # Git does not always say why.
            raise disk_failed(checkout.root, error.output) from None
        raise
