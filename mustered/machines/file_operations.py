"""What the file tools do on a run's machine. No symbolic link is followed, since an agent can make any."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import IO

from mustered.machines.machine import Here, operation
from mustered.machines.sandbox import command_line
from mustered.model.errors import Forbidden, Invalid, NotFound, Refused
from mustered.model.frozen import frozen
from mustered.model.input_limits import TEXT_FILE_BYTES, in_words
from mustered.model.steps import Edit
from mustered.store.git import git, text_diffs

_MOST_ENTRIES = 400
_SEARCH_SECONDS = 30
_LINE_CHARS = 20_000
_PATCH_CHARS = 100_000


@frozen
class Listing:
    entries: list[str]
    more: bool


@operation
def make(here: Here, folder: str) -> None:
    here.path(folder).mkdir(parents=True, exist_ok=True)


@operation
def entries_of(here: Here, folder: str, path: str, depth: int) -> Listing:
    found: list[str] = []
    level = [_parts(here.path(folder), path)]
    for _ in range(min(max(depth, 1), 20)):
        below = []
        for parts in level if len(found) <= _MOST_ENTRIES else ():
            with _folder(here.path(folder), parts) as opened, os.scandir(opened) as entries:
                for entry in sorted((e for e in entries if e.name != ".git"), key=lambda entry: entry.name):
                    is_folder = entry.is_dir(follow_symlinks=False)
                    found.append("/".join((*parts, entry.name)) + ("/" if is_folder else "@" * entry.is_symlink()))
                    below += [(*parts, entry.name)] * is_folder
        level = below
    return Listing(
        [name.encode(errors="replace").decode() for name in sorted(found[:_MOST_ENTRIES])], len(found) > _MOST_ENTRIES
    )


@operation
def read(here: Here, folder: str, path: str) -> str:
    with _opened(here.path(folder), path, os.O_RDONLY) as file:
        return _text_of(file, path)


@operation
def search(here: Here, folder: str, pattern: str, path: str, most: int) -> Listing:
    root = here.path(folder)
    settings = ("-c", "core.quotePath=false", "-c", "core.fsmonitor=false")
    options = ("--no-index", "--exclude-standard", "--line-number", "-I", "-E")
    most_a_file = [f"--max-count={_MOST_ENTRIES}"] * (git.version() >= (2, 38))
    arguments = (*settings, "grep", *options, *most_a_file, "-e", pattern, "--", "/".join(_parts(root, path)) or ".")
    prefix = command_line.prefix(here.workspace, here.state, root, _SEARCH_SECONDS)
    done = git.attempt(root, *arguments, timeout=_SEARCH_SECONDS, prefix=prefix)
    if done.returncode > 1:
        raise Invalid(f"the search failed: {done.stderr.decode(errors='replace').strip()[:300]}")
    lines = done.stdout.decode(errors="replace").split("\n")[:-1]
    # A secret that begins in the part that is shown is still whole.
    return Listing([line[:_LINE_CHARS] for line in lines[:most]], len(lines) > most)


@operation
def write(here: Here, folder: str, path: str, text: str) -> Edit:
    data = _encoded(text, path)
    with _opened(here.path(folder), path, os.O_RDWR | os.O_CREAT) as file:
        before = _known_text(file)
        _replace(file, data)
    return _edit(here.path(folder), path, before, text)


@operation
def edit(here: Here, folder: str, path: str, old: str, new: str, everywhere: bool) -> Edit:
    with _opened(here.path(folder), path, os.O_RDWR) as file:
        text = _text_of(file, path)
        if old not in text and "\r\n" in text:
            old, new = (piece.replace("\r\n", "\n").replace("\n", "\r\n") for piece in (old, new))
        count = text.count(old) if old else 0
        if count != 1 and not (count and everywhere):
            raise Refused(f"that text occurs {count} times in {path}", hint="read the file, and quote enough of it")
        if len(text) + count * (len(new) - len(old)) > TEXT_FILE_BYTES:
            raise _too_large(path)
        _replace(file, _encoded(edited := text.replace(old, new), path))
    return _edit(here.path(folder), path, text, edited)


@operation
def delete(here: Here, folder: str, path: str) -> Edit:
    *above, name = _parts(here.path(folder), path) or (".",)
    before = ""
    with suppress(Refused), _opened(here.path(folder), path, os.O_RDONLY) as file:  # A link can be deleted too.
        before = _known_text(file)
    with _folder(here.path(folder), above) as opened:
        os.unlink(name, dir_fd=opened)
    return _edit(here.path(folder), path, before, "")


def _known_text(file: IO[bytes]) -> str:
    """Empty where it is too large, or no text."""
    with suppress(Invalid, Refused):
        return _text_of(file, "")
    return ""


def _edit(root: Path, path: str, before: str, after: str) -> Edit:
    """Its patch is cut between lines, which leaves no half of a secret."""
    whole = Edit.of("/".join(_parts(root, path)), text_diffs.hunks(before, after))
    return replace(whole, patch=whole.patch[: whole.patch.rfind("\n", 0, _PATCH_CHARS) + 1])


def _parts(root: Path, path: str) -> tuple[str, ...]:
    given = PurePosixPath(path)
    given = given.relative_to(root) if given.is_relative_to(root) else given
    if given.is_absolute() or ".." in given.parts:
        raise Forbidden(f"{path} is outside your working folder")
    # Some file systems take other spellings for the same name.
    if any("".join(filter(str.isascii, part)).lower() == ".git" for part in given.parts):
        raise Forbidden(f"{path} is git's own", hint="use the repository's tools")
    return given.parts


@contextmanager
def _folder(root: Path, parts: list[str] | tuple[str, ...], *, create: bool = False) -> Iterator[int]:
    """Each step is opened from the one before, so swapping a folder for a link meanwhile leads nowhere."""
    try:
        with ExitStack() as opened:
            folder = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
            opened.callback(os.close, folder)
            for part in parts:
                if create:
                    with suppress(FileExistsError):
                        os.mkdir(part, dir_fd=folder)
                folder = os.open(part, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
                opened.callback(os.close, folder)
            yield folder
    except FileNotFoundError as error:
        raise NotFound(f"there is no “{error.filename}”", hint="list_files shows what there is") from None
    except OSError as error:
        is_link = error.errno in (errno.ELOOP, errno.ENOTDIR)
        cause = (
            "it is a link, which these tools do not follow, or a file in place of a folder"
            if is_link
            else error.strerror
        )
        raise Refused(f"“{error.filename}” cannot be used: {cause}") from None


def _opened(root: Path, path: str, flags: int) -> AbstractContextManager[IO[bytes]]:
    return opened_below(root, _parts(root, path), flags)


@contextmanager
def opened_below(root: Path, parts: tuple[str, ...], flags: int) -> Iterator[IO[bytes]]:
    *above, name = parts or (".",)
    with _folder(root, above, create=bool(flags & os.O_CREAT)) as folder:
        descriptor = os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o666, dir_fd=folder)
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            os.close(descriptor)
            raise Refused(f"{'/'.join((*above, name))} is not a file")
        with os.fdopen(descriptor, "r+b" if flags & os.O_RDWR else "rb") as file:
            yield file


def _text_of(file: IO[bytes], path: str) -> str:
    data = file.read(TEXT_FILE_BYTES + 1)
    if len(data) > TEXT_FILE_BYTES:
        raise _too_large(path)
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise Refused(f"{path} is not UTF-8 text") from None


def _encoded(text: str, path: str) -> bytes:
    if len(data := text.encode()) > TEXT_FILE_BYTES:
        raise _too_large(path)
    return data


def _too_large(path: str) -> Invalid:
    return Invalid(f"{path} is past the limit of {in_words(TEXT_FILE_BYTES)}", hint="use search_files, or a command")


def _replace(file: IO[bytes], data: bytes) -> None:
    file.seek(0)
    file.write(data)
    file.truncate()
