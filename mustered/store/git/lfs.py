"""Git LFS: its pointers, a repository's store of the files that they stand for, and their way to and from a remote."""

import hashlib
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from mustered.model.errors import Refused, Unreachable
from mustered.model.frozen import frozen
from mustered.store.disk import temporary_folders
from mustered.store.disk.locks import sync
from mustered.store.git import git
from mustered.store.git.objects import Objects
from mustered.store.git.remotes import cause_in

FILTER = "lfs"
POINTER_BYTES = 1024
"""No pointer is longer."""
_VERSION = "version https://git-lfs.github.com/spec/v1\n"
_POINTER = re.compile(re.escape(_VERSION).encode() + rb"oid sha256:([0-9a-f]{64})\nsize ([1-9][0-9]{0,18})\n")
_TRANSFER_SECONDS = 900
_UNNAMED = "mustered-lfs"


@frozen
class Pointer:
    oid: str
    size: int

    @property
    def text(self) -> str:
        return f"{_VERSION}oid sha256:{self.oid}\nsize {self.size}\n"

    @property
    def path(self) -> str:
        """Of its object, in a git directory."""
        return f"lfs/objects/{self.oid[:2]}/{self.oid[2:4]}/{self.oid}"


def parse(data: bytes) -> Pointer | None:
    """Only the canonical form, which is the one that `git lfs fsck` accepts."""
    found = _POINTER.fullmatch(data)
    return Pointer(found[1].decode(), int(found[2])) if found else None


def file(git_dir: Path, pointer: Pointer) -> Path:
    return _store(git_dir) / pointer.path.removeprefix("lfs/objects/")


def has(git_dir: Path, pointer: Pointer) -> bool:
    return (found := file(git_dir, pointer)).is_file() and found.stat().st_size == pointer.size


def _store(git_dir: Path) -> Path:
    config = Objects(git_dir).repo.config
    return git_dir.absolute() / ((config["lfs.storage"] if "lfs.storage" in config else None) or "lfs") / "objects"  # noqa: SIM401


def keep(git_dir: Path, pointer: Pointer, pieces: Iterable[bytes]) -> bool:
    """Store an object durably. False, and nothing is stored, where these are not its bytes."""
    digest, target = hashlib.sha256(), file(git_dir, pointer)
    target.parent.mkdir(parents=True, exist_ok=True)
    with temporary_folders.folder(target.parents[3]) as folder:
        with (draft := folder / "object").open("wb") as written:
            for piece in pieces:
                digest.update(piece)
                written.write(piece)
        if (digest.hexdigest(), draft.stat().st_size) != (pointer.oid, pointer.size):
            return False
        sync(draft)
        sync(draft.replace(target).parent)
    return True


def upload(git_dir: Path, remote: str, pointers: Collection[Pointer], env: Mapping[str, str] | None = None) -> None:
    """To the LFS server of a remote, given by its name or its address. `env` holds its credential."""
    if pointers:
        with _apart(git_dir, remote) as (folder, name):
            oids = "".join(f"{pointer.oid}\n" for pointer in pointers)
            _transfer(folder, ("push", "--object-id", name, "--stdin"), env, _TRANSFER_SECONDS, oids)


def download(
    git_dir: Path,
    remote: str,
    pointers: Iterable[Pointer],
    env: Mapping[str, str] | None = None,
    seconds: float = git.NETWORK_SECONDS,
) -> None:
    """Those that the store lacks. Where one fails, the others are still kept."""
    if wanted := {pointer for pointer in pointers if not has(git_dir, pointer)}:
        with _apart(git_dir, remote) as (folder, name):
            # git-lfs fetches only what a commit points to.
            files = (f"M 100644 inline {p.oid}\ndata {len(p.text)}\n{p.text}\n" for p in wanted)
            commit = f"commit refs/heads/wanted\ncommitter Mustered <> 0 +0000\ndata 0\n{''.join(files)}"
            git.run(folder, *git.NO_HOOKS, "fast-import", "--quiet", stdin=commit.encode())
            _transfer(folder, ("fetch", "--include=", "--exclude=", name, "wanted"), env, seconds)


@contextmanager
def _apart(git_dir: Path, remote: str) -> Iterator[tuple[Path, str]]:
    """An empty repository with the same settings and store, and the remote's name there.

    It has no `.lfsconfig`, by which a commit could send a credential to another server."""
    with temporary_folders.folder(git_dir) as folder:
        git.run(folder, "init", "--quiet", "--template=", "--initial-branch=none")
        store = _store(git_dir)
        # In its own file: as a variable, the store would also be that of a remote on this disk.
        settings = {"include.path": str(git_dir.absolute() / "config"), "lfs.storage": "lfs"}
        if "/" in remote or ":" in remote:
            settings[f"remote.{_UNNAMED}.url"], remote = remote, _UNNAMED
        for setting in settings.items():
            git.run(folder, "config", "--", *setting)
        store.mkdir(parents=True, exist_ok=True)
        (folder / ".git/lfs").mkdir()
        (folder / ".git/lfs/objects").symlink_to(store)
        yield folder, remote


def _transfer(
    folder: Path, args: tuple[str, ...], env: Mapping[str, str] | None, seconds: float, stdin: str = ""
) -> None:
    strict = ("-c", "lfs.allowincompletepush=false", "-c", "lfs.fetchrecentalways=false")
    done = git.attempt(folder, *git.NO_HOOKS, *strict, "lfs", *args, stdin=stdin.encode(), env=env, timeout=seconds)
    if not done.returncode:
        return
    if git.attempt(folder, "lfs", "version").returncode:
        raise Refused("the repository keeps files in Git LFS, which is not installed", "see https://git-lfs.com")
    cause = re.sub(r"(?<=://)[^/@\s]+@|\?\S+", "", cause_in(os.fsdecode(done.stderr or done.stdout)))
    raise Unreachable(f"git lfs {args[0]} failed: {cause}", hint="check that the remote has Git LFS, and room in it")
