"""Which files differ between two commits. No file's lines are read here."""

import os
import posixpath
from collections.abc import Iterator, Sequence
from enum import StrEnum
from functools import lru_cache
from pathlib import Path

from mustered.code.diffs import earlier_commits, generated_files
from mustered.code.mirrors.mirror import Mirror
from mustered.model.frozen import frozen
from mustered.store.git import git, text_diffs
from mustered.store.git.objects import Objects
from mustered.tracker.items.attachments import IMAGE_TYPES

SVG = "image/svg+xml"
_PICTURE_TYPES = IMAGE_TYPES | {".avif": "image/avif", ".bmp": "image/bmp", ".ico": "image/x-icon", ".svg": SVG}
_COMPARED = ("--no-ext-diff", "--no-textconv", "--find-renames", "--ignore-submodules=none")


class FileStatus(StrEnum):
    ADDED = "added"
    DELETED = "deleted"
    MODIFIED = "modified"
    RENAMED = "renamed"


class FileKind(StrEnum):
    TEXT = "text"
    PICTURE = "picture"
    BINARY = "binary"
    SYMLINK = "symlink"
    SUBMODULE = "submodule"


_STATUSES = {"A": FileStatus.ADDED, "D": FileStatus.DELETED, "R": FileStatus.RENAMED}
KINDS_BY_MODE = {"120000": FileKind.SYMLINK, "160000": FileKind.SUBMODULE}


@frozen
class File:
    path: str
    old_path: str | None
    """Set where it was renamed."""
    status: FileStatus
    kind: FileKind
    added: int
    removed: int
    is_generated: bool
    old_blob: str | None
    """For a submodule, this and the next are its commits."""
    new_blob: str | None
    old_mode: str | None
    new_mode: str | None

    @property
    def blob(self) -> str:
        """It stays the same for as long as the branch leaves the file's content alone."""
        return self.new_blob or "deleted"


@frozen
class Change:
    repository: str
    old: str
    """The commit that the old side shows. With `since`, it may be one that no branch has."""
    new: str
    since: str | None
    files: Sequence[File]
    """In a file tree's order."""

    @property
    def added(self) -> int:
        return sum(file.added for file in self.files)

    @property
    def removed(self) -> int:
        return sum(file.removed for file in self.files)


def between(mirror: Mirror, base: str, head: str, since: str | None = None) -> Change:
    """What `head` changes in `base`, or only the part of that which the commit `since` did not have yet."""
    objects, repository = mirror.objects, mirror.repository.id
    if not (objects.has(base) and objects.has(head)):
        return Change(repository, base, head, None, ())
    since = earlier_commits.named(objects, since) if since else None
    old = earlier_commits.on_base(objects, since, base, head) if since else base
    return Change(repository, old, head, since, _files(mirror.folder, base, old, head))


def patch(mirror: Mirror, change: Change, path: str | None = None) -> str:
    """As git prints it, with secrets masked. A renamed file goes by either of its paths."""
    renamed = (file for file in change.files if file.old_path and path in (file.path, file.old_path))
    paths = [path, *(name for file in renamed for name in (file.path, file.old_path or ""))] if path else []
    return mirror.session.mask.stored(text_diffs.without_cut_headings(mirror.diff(change.old, change.new, *paths)))


def picture_type(path: str) -> str | None:
    return _PICTURE_TYPES.get(posixpath.splitext(path)[1].lower())


@lru_cache(maxsize=256)
def _files(folder: Path, base: str, old: str, new: str) -> tuple[File, ...]:
    """An open page asks again after every change to the board."""
    listed = git.run(folder, "diff-tree", "-r", "-z", "--raw", "--numstat", *_COMPARED, old, new)
    objects = Objects(folder)
    found = (_file(objects, base, *entry) for entry in _entries(os.fsencode(listed).decode(errors="backslashreplace")))
    return tuple(sorted(found, key=_place_in_tree))


def _entries(listed: str) -> Iterator[tuple[list[str], list[str], list[str]]]:
    """Git lists each file's modes, ids and status with its paths, and then each one's counts in the same order."""
    fields = iter(listed.split("\0"))
    described = []
    while (field := next(fields)).startswith(":"):
        facts = field[1:].split()
        described.append((facts, [next(fields) for _ in range(2 if facts[4][0] == "R" else 1)]))
    for facts, paths in described:
        yield facts, paths, field.split("\t")[:2]
        for _ in range(3 if len(paths) == 2 else 1):
            field = next(fields)


def _file(objects: Objects, base: str, facts: list[str], paths: list[str], counts: list[str]) -> File:
    old_mode, new_mode, old_blob, new_blob = (fact if fact.strip("0") else None for fact in facts[:4])
    path, is_binary = paths[-1], counts[0] == "-"
    plain = FileKind.PICTURE if picture_type(path) else FileKind.BINARY if is_binary else FileKind.TEXT
    kind = KINDS_BY_MODE.get(new_mode or old_mode or "", plain)
    added, removed = (0, 0) if is_binary else map(int, counts)
    is_generated = kind is plain and all(generated_files.is_generated(objects, base, p, new_blob) for p in paths)
    status = _STATUSES.get(facts[4][0], FileStatus.MODIFIED)
    old_path = paths[0] if status is FileStatus.RENAMED else None
    return File(path, old_path, status, kind, added, removed, is_generated, old_blob, new_blob, old_mode, new_mode)


def _place_in_tree(file: File) -> list[tuple[bool, str, str]]:
    """Folders come before files."""
    *folders, name = file.path.split("/")
    return [*((False, folder.casefold(), folder) for folder in folders), (True, name.casefold(), name)]
