"""How commits travel between the mirror and a clone. They arrive as a pack. They leave by git's own transport on the
server, and as a pack from a worker, which has no way into the mirror."""

import base64
import re
import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path
from subprocess import CompletedProcess

from mustered.code.mirrors.mirror import Mirror
from mustered.code.task_clones import clone_folders
from mustered.code.task_clones.clone_folders import SECONDS, Spot
from mustered.code.task_clones.file_transfer import PIECE_BYTES
from mustered.machines.machine import SERVER, Here, Machine, operation
from mustered.model.errors import Refused
from mustered.model.input_limits import in_words
from mustered.store.disk.locks import read_text
from mustered.store.git import git, mirror_branches
from mustered.store.git.git import GitFailed, durably
from mustered.store.git.objects import Objects

SAVED = "refs/mustered/saved"
"""In a worker's clone: what the server has of its branch."""
COPY_BYTES = 512 * 1024 * 1024
_PACK = ("pack-objects", "--revs", "--stdout", "--quiet", "--delta-base-offset")
_TIPS = ("for-each-ref", "--count=1000", "--format=%(objectname)")
_POINT_OR_TELL = f"git update-ref --stdin || {{ git {shlex.join(_TIPS)}; exit 1; }}"
_UNPACK = """
ends=$(git rev-parse --git-path shallow)
test -z "$1" || { touch "$ends" && echo "$1" | sort -u -o "$ends" "$ends" -; } || exit
git index-pack --stdin && printf %s "$2" | git update-ref --stdin"""


def deliver(
    source: Objects,
    machine: Machine,
    spot: Spot,
    refs: Mapping[str, str],
    shared: Iterable[str] = (),
    *,
    is_empty: bool = False,
) -> None:
    """Point each of the clone's `refs` at its commit. It finds the history of the `shared` commits in its store."""
    orders, known = orders_for(refs), set(shared)
    if not is_empty:  # It mostly has them.
        worked, said = machine.do(clone_folders.attempt, spot, clone_folders.steps(_POINT_OR_TELL), orders)
        if worked:
            return
        known |= {tip for tip in said.split("\n") if is_id(tip) and tip in source.repo}
    if not (wanted := {*refs.values()} - known):
        _git(machine, spot, "update-ref", "--stdin", stdin=orders)
        return
    revisions = _revisions(wanted, known).encode()
    done = git.attempt(source.git_dir, *mirror_branches.OWN, *_PACK, stdin=revisions, timeout=SECONDS)
    pack = _checked("pack-objects", done)
    for offset in range(0, len(pack), PIECE_BYTES):
        machine.do(_put_piece, spot, offset, base64.b64encode(pack[offset : offset + PIECE_BYTES]).decode())
    machine.do(_unpack, spot, shallow_ends(source), orders)


def orders_for(refs: Mapping[str, str]) -> str:
    """For `git update-ref --stdin`."""
    return "".join(f"update {ref} {commit}\n" for ref, commit in refs.items())


def shallow_ends(source: Objects) -> str | None:
    """The commits whose parents a shallow repository lacks, one to a line."""
    return read_text(source.git_dir / "shallow")


def collect(mirror: Mirror, machine: Machine, spot: Spot, branch: str, into: str) -> None:
    """Copy a branch of the clone to a ref of the mirror. Every object is checked."""
    if machine.name == SERVER:
        here = machine.here
        options = ("--quiet", "--no-tags", "--no-write-fetch-head", "--recurse-submodules=no")
        sender = f"--upload-pack={clone_folders.far_end(here, spot, 'upload-pack')}"
        arguments = (*options, sender, str(here.path(spot.folder)), f"+refs/heads/{branch}:{into}")
        mirror.run("-c", "fetch.fsckObjects=true", "fetch", *arguments, timeout=SECONDS)
        return
    tip = _git(machine, spot, "rev-parse", "--verify", f"refs/heads/{branch}^{{commit}}")
    if not is_id(tip):
        raise GitFailed("rev-parse", "the branch names no commit")
    if tip not in (shared := _shared(mirror, machine, spot)):
        if (size := machine.do(_pack, spot, _revisions({tip}, shared))) > COPY_BYTES:
            raise Refused(f"the new commits are past the limit of {in_words(COPY_BYTES)}", "leave large files out")
        pack = b"".join(_piece(machine, spot, offset) for offset in range(0, size, PIECE_BYTES))
        mirror.run("index-pack", "--stdin", "--strict", stdin=pack, timeout=SECONDS)
    mirror.run(*durably(), "update-ref", into, f"{tip}^{{commit}}")
    _git(machine, spot, "update-ref", SAVED, tip)


def _piece(machine: Machine, spot: Spot, offset: int) -> bytes:
    if len(piece := base64.b64decode(machine.do(_get_piece, spot, offset))) > PIECE_BYTES:
        raise Refused(f"the worker {machine.name} sent more than it announced")
    return piece


def _shared(mirror: Mirror, machine: Machine, spot: Spot) -> set[str]:
    """The clone's tips that the mirror has too."""
    tips = _git(machine, spot, *_TIPS).split()
    return {tip for tip in tips if is_id(tip) and tip in mirror.objects.repo}


def is_id(text: str) -> bool:
    return bool(re.fullmatch("[0-9a-f]{40}", text))


def _revisions(wanted: set[str], shared: set[str]) -> str:
    return "".join(f"{line}\n" for line in (*wanted, *(f"^{commit}" for commit in shared)))


def _git(machine: Machine, spot: Spot, *args: str, stdin: str = "") -> str:
    worked, said = machine.do(clone_folders.attempt, spot, args, stdin)
    if not worked:
        raise GitFailed(args[0], said[-1000:])
    return said


def _checked(command: str, done: CompletedProcess[bytes]) -> bytes:
    if done.returncode:
        raise GitFailed(command, done.stderr.decode(errors="replace").strip()[-1000:])
    return done.stdout


def _parcel(here: Here, spot: Spot) -> Path:
    return here.workspace.private / f"{Path(spot.folder).name}{clone_folders.PARCEL}"


@operation
def _put_piece(here: Here, spot: Spot, offset: int, piece: str) -> None:
    with _parcel(here, spot).open("ab" if offset else "wb") as file:
        file.write(base64.b64decode(piece))


@operation
def _unpack(here: Here, spot: Spot, shallow: str | None, orders: str) -> None:
    pack = _parcel(here, spot).read_bytes()
    _parcel(here, spot).unlink()
    done = clone_folders.git_in(here, spot, *clone_folders.steps(_UNPACK, shallow or "", orders), stdin=pack)
    _checked("index-pack", done)


@operation
def _pack(here: Here, spot: Spot, revisions: str) -> int:
    done = clone_folders.git_in(here, spot, *_PACK, stdin=revisions.encode())
    return _parcel(here, spot).write_bytes(_checked("pack-objects", done))


@operation
def _get_piece(here: Here, spot: Spot, offset: int) -> str:
    with (parcel := _parcel(here, spot)).open("rb") as file:
        file.seek(offset)
        piece = file.read(PIECE_BYTES)
        if not file.read(1):
            parcel.unlink()
    return base64.b64encode(piece).decode()
