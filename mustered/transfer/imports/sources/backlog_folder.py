"""A Backlog.md project's files: packed into a zip where they lie, and unpacked, in memory, where they are imported."""

import io
import posixpath
import re
import zipfile
import zlib
from pathlib import Path

from mustered.model.errors import Invalid
from mustered.transfer.imports.import_inputs import check_size

TASKS = ("tasks", "completed", "drafts", "archive/tasks", "archive/drafts")
"""Where two tasks share an id, a link means the one in the earlier folder."""
MILESTONES = ("milestones", "archive/milestones")
PROSE = ("docs", "decisions")
CONFIG = "config.yml"
_ROOT_CONFIG = "backlog.config.yml"
_CONFIGS = (CONFIG, "config.yaml")
_FOLDERS = tuple(f"{folder}/" for folder in (*TASKS, *MILESTONES, *PROSE))
_NO_PROJECT = "it holds no Backlog.md project, which has a folder named tasks"


def pack(folder: Path) -> bytes:
    """Links are not followed, as they could lead to any file of this machine. One goes along as an empty file."""
    beside = [file for file in (folder / _ROOT_CONFIG, folder.resolve().parent / _ROOT_CONFIG) if file.is_file()]
    named = (
        re.search(r"(?m)^backlog_directory:[ \"']*([^\"'\r\n]+)", beside[0].read_text("utf-8", "replace"))
        if beside
        else None
    )
    places = [*([folder / named[1]] if named else []), folder / "backlog", folder / ".backlog", folder]
    root = next((place for place in places if any((place / name).is_dir() for name in TASKS)), None)
    if root is None and folder.resolve().name == "tasks":
        root = folder.resolve().parent
    if root is None:
        raise Invalid(f"{folder} cannot be imported: {_NO_PROJECT}")
    files = {str(file.relative_to(root).as_posix()): file for name in _FOLDERS for file in (root / name).rglob("*")}
    files = {name: file for name, file in files.items() if name.lower().endswith(".md") and not file.is_dir()}
    if configs := [file for file in (*beside, *(root / name for name in _CONFIGS)) if file.is_file()]:
        files[CONFIG] = configs[0]
    check_size(sum(file.lstat().st_size for file in files.values()))
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, file in files.items():
            is_read = file.is_file() and not file.is_symlink() and not name.startswith(PROSE)
            archive.writestr(name.encode(errors="replace").decode(), file.read_bytes() if is_read else b"")
    return packed.getvalue()


def unpack(data: bytes) -> dict[str, bytes]:
    """By path below the project's folder, wherever in the zip that is."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            entries = {entry.filename.replace("\\", "/"): entry for entry in archive.infolist()}
            entries = {name: entry for name, entry in entries.items() if not re.search(r"(^|/)(\._|__MACOSX/)", name)}
            root = _root(list(entries))
            inside = {name.removeprefix(root): entry for name, entry in entries.items() if name.startswith(root)}
            wanted = {n: entry for n, entry in inside.items() if n.startswith(_FOLDERS) and n.lower().endswith(".md")}
            places = (posixpath.normpath(f"{root}../{_ROOT_CONFIG}"), *(root + name for name in _CONFIGS))
            if configs := [entries[name] for name in places if name in entries]:
                wanted[CONFIG] = configs[0]
            check_size(sum(entry.file_size for entry in wanted.values()))
            return {name: _read(archive, entry) for name, entry in wanted.items()}
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise Invalid(f"this is not a readable zip of a Backlog.md folder ({error})") from None


def _read(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    """Only with these two methods, and a size, does zipfile inflate no more than the entry declares."""
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError("it uses an unusual compression")
    with archive.open(entry) as file:
        return file.read(entry.file_size)


def _root(names: list[str]) -> str:
    pattern = re.compile(rf"(?=.*\.md\Z)(|.*?/)(?:{'|'.join(TASKS)})/.*", re.IGNORECASE)
    roots = {match[1] for name in names if (match := pattern.fullmatch(name))}
    if not roots:
        raise Invalid(f"the source cannot be imported: {_NO_PROJECT}, with at least one task")
    return min(roots, key=lambda root: (not root.endswith("backlog/"), len(root), root))
