"""How the files that a repository keeps in Git LFS travel: between a clone and the mirror, and on to the repository.

A clone has no LFS server. Its store is read and written as the file tools would, following no link."""

import base64
import os
import re
import shlex
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from mustered.code.mirrors import filtered_files
from mustered.code.mirrors.filtered_files import Filtered
from mustered.code.mirrors.mirror import Mirror
from mustered.code.mirrors.submodule_addresses import place
from mustered.code.task_clones import clone_folders, file_transfer
from mustered.code.task_clones.clone_folders import Spot
from mustered.code.task_clones.commit_transfer import COPY_BYTES
from mustered.code.task_clones.file_transfer import PIECE_BYTES
from mustered.machines import file_operations
from mustered.machines.machine import SERVER, Here, Machine, operation
from mustered.model.errors import MusteredError, NotFound, Refused
from mustered.model.input_limits import in_words
from mustered.store.git import lfs
from mustered.store.git.lfs import Pointer

MOST_BYTES = 512 * 1024 * 1024
"""Where a branch's large files are more than this, a clone gets only those that its task has changed."""
_SECRET_BYTES = 64_000
_NO_PROGRAM = "no git-lfs"
# The address overrides that of a `.lfsconfig`, and leads nowhere.
_SETTINGS = """[lfs]
url = file:///dev/null
skipdownloaderrors = true
storage = lfs
[filter "lfs"]
clean = git-lfs clean -- %f
smudge = git-lfs smudge -- %f
required = true
process = git-lfs filter-process"""
SET_UP = f"""
if ! command -v git-lfs > /dev/null; then
    git config --remove-section filter.lfs 2> /dev/null
elif ! git config --local filter.lfs.process > /dev/null; then
    printf '\\n%s\\n' '{_SETTINGS}' >> "$(git rev-parse --git-path config)" || exit
fi
git grep --quiet --cached filter=lfs -- '*.gitattributes' || exit 0
command -v git-lfs > /dev/null || {{ echo {_NO_PROGRAM}; exit 0; }}
git lfs ls-files --debug"""
_LISTED = re.compile(r"filepath: (.*)\n +size: (\d+)\ncheckout: (\w+)\ndownload: (\w+)\n +oid: sha256 ([0-9a-f]{64})\n")
_ADDRESSES = r"^(lfs\.(push)?url|remote\.origin\.lfs(push)?url)$"


class Source(Protocol):
    """The mirror of a repository, or of a submodule."""

    @property
    def folder(self) -> Path: ...

    def download(self, pointers: Collection[Pointer]) -> None: ...


def check_out(mirror: Source, machine: Machine, spot: Spot, base: str | None, listing: str | None = None) -> None:
    """Have git in the clone make pointers, and give its own their content. Raises where some stay pointers.

    Past the limit, only what has changed since `base` gets it. Without a `base` there is no limit.
    `listing` is what `SET_UP` has just printed, if the caller ran that along with steps of its own."""
    if listing is None:
        listing = _git(machine, spot, *clone_folders.steps(SET_UP))
    if listing == _NO_PROGRAM:
        raise Refused("its Git LFS files are only pointers, since git-lfs is not installed where agents' git runs")
    rows = [(row[0], Pointer(row[4], int(row[1])), row[2], row[3]) for row in _LISTED.findall(listing)]
    is_too_much = base and sum(pointer.size for _, pointer, *_ in rows) > MOST_BYTES
    if is_too_much:
        changed = ("diff", "--name-only", "-z", f"{base}...HEAD", "--")
        own = set(_git(machine, spot, *changed).split("\0"))
        rows = [row for row in rows if row[0] in own]
    lacking = {pointer for _, pointer, _, is_stored in rows if is_stored == "false"}
    try:
        mirror.download(lacking)
    finally:
        for pointer in (pointer for pointer in lacking if lfs.has(mirror.folder, pointer)):
            _deliver(machine, spot, pointer, lfs.file(mirror.folder, pointer))
        # It would also bring back a file whose deletion is not committed.
        if any(row[2] == "false" for row in rows) and not _git(machine, spot, "ls-files", "--deleted"):
            _git(machine, spot, "lfs", "checkout")
    if is_too_much:
        raise Refused(f"its Git LFS files are over {in_words(MOST_BYTES)}, so all but the task's own are only pointers")


def collect(mirror: Mirror, machine: Machine, spot: Spot, tip: str) -> None:
    """Copy what the unpushed commits point to from the clone, as far as it has that."""
    wanted = [pointer for pointer in unpushed(mirror, tip) if not lfs.has(mirror.folder, pointer)]
    if machine.name != SERVER and sum(pointer.size for pointer in wanted) > COPY_BYTES:
        raise Refused(f"the new Git LFS files are past the limit of {in_words(COPY_BYTES)}", "leave some out")
    for pointer in wanted:
        with suppress(NotFound, Refused):
            lfs.keep(mirror.folder, pointer, _from_clone(machine, spot, pointer))


def unpushed(mirror: Mirror, *tips: str) -> set[Pointer]:
    files = filtered_files.written(mirror.objects, mirror.unpushed(*tips))
    return {pointer for file in files if (pointer := filtered_files.pointer_in(mirror.objects, file.blob))}


def upload(mirror: Mirror, tip: str, files: Sequence[Filtered]) -> None:
    """Before the commits that point to them are pushed."""
    new = (file for file in files if file.filter == lfs.FILTER and not file.moved_from)
    paths = {pointer: file.path for file in new if (pointer := filtered_files.pointer_in(mirror.objects, file.blob))}
    if not paths:
        return
    _require_own_server(mirror, [tip, mirror.require(mirror.repository.development)])
    with suppress(MusteredError):  # The repository may have it from an earlier commit.
        mirror.download(paths)
    for pointer, path in paths.items():
        if not lfs.has(mirror.folder, pointer):
            raise Refused(
                f"{path} is a Git LFS pointer whose content is not in the clone, and could not be downloaded",
                hint="write the file itself again, then call commit_changes with squash=true",
            )
        before = b""
        for piece in file_transfer.pieces(lfs.file(mirror.folder, pointer)):
            mirror.session.mask.refuse(path, (before + piece).decode(errors="replace"), by_agent=True)
            before = piece[-_SECRET_BYTES:]
    mirror.upload(paths)


def _require_own_server(mirror: Mirror, commits: Iterable[str]) -> None:
    """Other clones would look for the files where `.lfsconfig` says, but no commit chooses where Mustered connects."""
    for commit in (commit for commit in commits if mirror.objects.blob(commit, ".lfsconfig")):
        said = mirror.attempt("config", "--no-includes", f"--blob={commit}:.lfsconfig", "--get-regexp", _ADDRESSES)
        named = {place(line.partition(" ")[2]) for line in said.stdout.decode(errors="replace").splitlines()}
        if named - {place(mirror.repository.url)} and "lfs.url" not in mirror.objects.config:
            command = shlex.join(["git", "--git-dir", str(mirror.folder), "config", "lfs.url", "URL"])
            raise Refused(
                ".lfsconfig names another server for Git LFS, and only an operator decides where files are uploaded",
                hint=f"ask one to run this on the server: {command}",
            )


def _git(machine: Machine, spot: Spot, *args: str) -> str:
    worked, said = machine.do(clone_folders.attempt, spot, args)
    if not worked:
        raise Refused(f"its Git LFS files could not be checked out: {machine.session.mask(said)[-500:]}")
    return said


def _deliver(machine: Machine, spot: Spot, pointer: Pointer, file: Path) -> None:
    """A worker keeps each for its other clones."""
    if machine.name == SERVER:
        _copy_in(machine.here, spot, pointer, file)
    elif not machine.do(_take_kept, spot, pointer):
        file_transfer.send(machine, file, f"{clone_folders.LARGE_FILES}/{pointer.oid}")
        machine.do(_take_kept, spot, pointer)


def _from_clone(machine: Machine, spot: Spot, pointer: Pointer) -> Iterator[bytes]:
    for offset in range(0, pointer.size, PIECE_BYTES):
        yield (piece := base64.b64decode(machine.do(_get_piece, spot, pointer, offset))[:PIECE_BYTES])
        if len(piece) < PIECE_BYTES:
            return


@operation
def _get_piece(here: Here, spot: Spot, pointer: Pointer, offset: int) -> str:
    with file_operations.opened_below(here.path(spot.folder), (".git", *pointer.path.split("/")), os.O_RDONLY) as file:
        file.seek(offset)
        return base64.b64encode(file.read(PIECE_BYTES)).decode()


@operation
def _take_kept(here: Here, spot: Spot, pointer: Pointer) -> bool:
    try:
        os.utime(file := here.path(clone_folders.LARGE_FILES) / pointer.oid)
    except FileNotFoundError:
        return False
    _copy_in(here, spot, pointer, file)
    return True


def _copy_in(here: Here, spot: Spot, pointer: Pointer, source: Path) -> None:
    """git-lfs takes an object that is too short for a missing one."""
    parts, flags = tuple(f"{spot.git_dir}/{pointer.path}".split("/")), os.O_RDWR | os.O_CREAT
    with file_operations.opened_below(here.path(spot.folder), parts, flags) as file:
        file.truncate()
        file.writelines(file_transfer.pieces(source))
