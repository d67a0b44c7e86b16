"""Reading and editing the files of a run's folder. No symbolic link is followed, since an agent can make any."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Annotated

from mustered.actions.registry import Doc, action
from mustered.actions.shapes import Done
from mustered.agents import folders
from mustered.agents.sandbox import confining
from mustered.model.errors import Forbidden, Invalid, NotFound, Refused
from mustered.model.limits import TEXT_FILE_BYTES, in_words
from mustered.rules.permissions import Permission
from mustered.shipping import offers
from mustered.store import git
from mustered.store.session import Session

RelativePath = Annotated[str, Doc("From the top of your working folder.")]
_SHOWN_CHARS = 24_000
_MOST_ENTRIES = 400
_MATCH_CHARS = 240
_SEARCH_SECONDS = 30


@dataclass(frozen=True)
class Listing:
    entries: list[str]
    more: bool


@dataclass(frozen=True)
class FileText:
    text: str
    lines: int
    next: int | None
    """The line to go on from."""


@action(Permission.AGENT, "GET /work/files", offered=offers.files)
def list_files(session: Session, path: RelativePath = "", depth: int = 2) -> Listing:
    """List a folder of your working folder, nearest entries first. Folders end in /, and links in @."""
    found: list[str] = []
    level = [_parts(_root(session), path)]
    for _ in range(min(max(depth, 1), 20)):
        below = []
        for parts in level if len(found) <= _MOST_ENTRIES else ():
            with _folder(_root(session), parts) as folder, os.scandir(folder) as entries:
                for entry in sorted((e for e in entries if e.name != ".git"), key=lambda entry: entry.name):
                    is_folder = entry.is_dir(follow_symlinks=False)
                    found.append("/".join((*parts, entry.name)) + ("/" if is_folder else "@" * entry.is_symlink()))
                    below += [(*parts, entry.name)] * is_folder
        level = below
    return Listing(
        [name.encode(errors="replace").decode() for name in sorted(found[:_MOST_ENTRIES])], len(found) > _MOST_ENTRIES
    )


@action(Permission.AGENT, "GET /work/file", offered=offers.files)
def read_file(
    session: Session, path: RelativePath, line: Annotated[int, Doc("The first line to show.")] = 1
) -> FileText:
    """Read a text file."""
    with _opened(session, path, os.O_RDONLY) as file:
        lines = session.mask.stored(_text_of(file, path)).splitlines(keepends=True)
    shown, at = "", max(line, 1) - 1
    while at < len(lines) and (not shown or len(shown) + len(lines[at]) <= _SHOWN_CHARS):
        shown, at = shown + lines[at], at + 1
    return FileText(shown[:_SHOWN_CHARS], len(lines), at + 1 if at < len(lines) else None)


@action(Permission.AGENT, "GET /work/matches", offered=offers.files)
def search_files(
    session: Session, pattern: Annotated[str, Doc("An extended regular expression.")], path: str = ""
) -> Listing:
    """Find lines in the files that git does not ignore."""
    root = _root(session)
    parts = _parts(root, path)
    options = ("--no-index", "--exclude-standard", "--line-number", "-I", "-E", f"--max-count={_MOST_ENTRIES}")
    done = git.attempt(
        root,
        *(
            "-c",
            "core.quotePath=false",
            "-c",
            "core.fsmonitor=false",
            "grep",
            *options,
            "-e",
            pattern,
            "--",
            "/".join(parts) or ".",
        ),
        timeout=_SEARCH_SECONDS,
        prefix=confining.prefix(session.state, root, _SEARCH_SECONDS),
    )
    if done.returncode > 1:
        raise Invalid(f"the search failed: {done.stderr.decode(errors='replace').strip()[:300]}")
    lines = done.stdout.decode(errors="replace").split("\n")[:-1]
    kept = _SHOWN_CHARS // _MATCH_CHARS
    return Listing([session.mask.stored(line)[:_MATCH_CHARS] for line in lines[:kept]], len(lines) > kept)


@action(Permission.AGENT, "PUT /work/file", offered=offers.files)
def write_file(session: Session, path: RelativePath, text: str) -> Done:
    """Create a file, or replace the whole of one."""
    data = _encoded(text, path)
    with _opened(session, path, os.O_RDWR | os.O_CREAT) as file:
        _replace(file, data)
    return Done(f"Wrote {path}")


@action(Permission.AGENT, "POST /work/file/edit", offered=offers.files)
def edit_file(
    session: Session,
    path: RelativePath,
    old: Annotated[str, Doc("Text that occurs exactly once.")],
    new: str,
    everywhere: Annotated[bool, Doc("Replace every occurrence.")] = False,
) -> Done:
    """Replace a piece of a file."""
    with _opened(session, path, os.O_RDWR) as file:
        text = _text_of(file, path)
        if old not in text and "\r\n" in text:
            old, new = (piece.replace("\r\n", "\n").replace("\n", "\r\n") for piece in (old, new))
        count = text.count(old) if old else 0
        if count != 1 and not (count and everywhere):
            raise Refused(f"that text occurs {count} times in {path}", hint="read the file, and quote enough of it")
        if len(text) + count * (len(new) - len(old)) > TEXT_FILE_BYTES:
            raise _too_large(path)
        _replace(file, _encoded(text.replace(old, new), path))
    return Done(f"Edited {path}")


@action(Permission.AGENT, "DELETE /work/file", offered=offers.files)
def delete_file(session: Session, path: RelativePath) -> Done:
    """Delete a file."""
    root = _root(session)
    *above, name = _parts(root, path) or (".",)
    with _folder(root, above) as folder:
        os.unlink(name, dir_fd=folder)
    return Done(f"Deleted {path}")


def _root(session: Session) -> Path:
    run = offers.current_run(session)
    if not offers.files(session, run):
        raise Refused("this run has no files on the server")
    root = folders.of_run(session, run)
    if not folders.has_clone(session, run):
        root.mkdir(parents=True, exist_ok=True)
    return root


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


@contextmanager
def _opened(session: Session, path: str, flags: int) -> Iterator[IO[bytes]]:
    root = _root(session)
    *above, name = _parts(root, path) or (".",)
    with _folder(root, above, create=bool(flags & os.O_CREAT)) as folder:
        descriptor = os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o666, dir_fd=folder)
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            os.close(descriptor)
            raise Refused(f"{path} is not a file")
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
