"""The board's files in Git LFS. Its own hook would upload them before a push, and Mustered's git runs no hooks."""

import hashlib
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from mustered.model.errors import MusteredError, Refused
from mustered.model.settings import PROPOSALS
from mustered.store.disk.locks import read_text
from mustered.store.git import checkouts, git, lfs
from mustered.store.git.lfs import Pointer
from mustered.store.git.objects import Blob, Delta, Objects
from mustered.store.git.remotes import Remote
from mustered.store.workspace import Workspace

SETTINGS = ".lfsconfig"
_SAVED = "board-lfs"
_ADDRESS = re.compile(rb"^[^#;\n]*url\s*=", re.IGNORECASE | re.MULTILINE)


def pointer(objects: Objects, blob: Blob | None) -> Pointer | None:
    is_small = blob and blob.is_file and objects.size(blob) <= lfs.POINTER_BYTES
    return lfs.parse(objects.data(blob)) if blob and is_small else None


def missing(objects: Objects, files: Iterable[tuple[str, Blob | None]]) -> dict[str, Pointer]:
    """Those that point to content which this clone lacks. Markdown, which is most of a board, is not looked at."""
    found = ((path, pointer(objects, blob)) for path, blob in files if not path.endswith(".md"))
    return {path: each for path, each in found if each and not lfs.has(objects.git_dir, each)}


def added(objects: Objects, tip: str, *known: str) -> set[Pointer]:
    """The content held here that `tip`'s history points to, beyond that of the `known` commits."""
    if not _has_store(objects):
        return set()
    # A blob that a partial clone never fetched came from the remote.
    blobs = {delta.new for delta in changes(objects, tip, *known) if delta.new and delta.new.id in objects.repo}
    return {each for blob in blobs if (each := pointer(objects, blob)) and lfs.has(objects.git_dir, each)}


def save_content(workspace: Workspace, folder: Path) -> None:
    """For a backup: copy what this clone holds for the history of the branch and of its proposals."""
    objects = Objects(workspace.git_dir)
    head, own = workspace.head(), (f"refs/heads/{PROPOSALS}", "refs/mustered/rejected/")
    proposed = [objects.resolve(ref) for ref in objects.repo.references if ref.startswith(own)]
    for each in added(objects, head).union(*(added(objects, tip, head) for tip in proposed)):
        (folder / _SAVED).mkdir(exist_ok=True)
        shutil.copyfile(lfs.file(objects.git_dir, each), folder / _SAVED / each.oid)


def restore_content(git_dir: Path, folder: Path) -> None:
    for file in (folder / _SAVED).glob("*"):
        if (each := lfs.parse(Pointer(file.name, file.stat().st_size).text.encode())) and not lfs.has(git_dir, each):
            with file.open("rb") as opened:
                lfs.keep(git_dir, each, iter(partial(opened.read, 2**20), b""))


def changes(objects: Objects, tip: str, *known: str) -> Iterator[Delta]:
    """Every version of a file that `tip`'s history has, beyond that of the `known` commits."""
    for commit in (str(each.id) for each in objects.commits(tip, *filter(objects.has, known))):
        yield from objects.diff(next(iter(objects.parents(commit)), None), commit)


def send(remote: Remote, commit: str) -> None:
    """Before the commit itself is pushed."""
    objects = Objects(remote.workspace.git_dir)
    _upload(remote, objects, commit, added(objects, commit, *filter(None, [remote.tip()])))


def make_whole(remote: Remote) -> None:
    """Pointers may have reached the remote's branch or a proposal without their content, by a push that ran no hook.

    Most of it came from there, so a failure stops nothing, and the next sync tries again."""
    objects, tip = Objects(remote.workspace.git_dir), remote.tip()
    if not (tip and _has_store(objects)):
        return
    note = remote.workspace.private / f"lfs-whole-{hashlib.sha256(remote.url.encode()).hexdigest()[:16]}"
    prefix = f"refs/remotes/{remote.name}/{PROPOSALS}"
    tips = {tip, *(objects.resolve(ref) for ref in objects.repo.references if ref.startswith(prefix))}
    checked = (read_text(note) or "").split()
    if new := tips.difference(checked):
        with suppress(MusteredError):
            _upload(remote, objects, tip, {pointer for each in new for pointer in added(objects, each, *checked)})
            note.write_text("\n".join(tips))


def _upload(remote: Remote, objects: Objects, commit: str, pointers: set[Pointer]) -> None:
    for address in _addresses(remote, objects, commit, "--push", "--all") if pointers else ():
        lfs.upload(objects.git_dir, address, pointers)


def fetch(remote: Remote, commit: str, pointers: Iterable[Pointer], seconds: float = git.NETWORK_SECONDS) -> None:
    objects = Objects(remote.workspace.git_dir)
    lfs.download(objects.git_dir, _addresses(remote, objects, commit)[0], pointers, seconds=seconds)


def follow(remote: Remote, tip: str) -> None:
    """Fetch what the remote's branch adds, so that the checkout gets it. What fails is tried again when it is read."""
    objects, head = Objects(remote.workspace.git_dir), remote.workspace.head()
    if objects.is_ancestor(tip, head):
        return
    if lacking := missing(objects, ((delta.path, delta.new) for delta in objects.diff(head, tip))):
        with suppress(MusteredError):
            fetch(remote, tip, lacking.values())


def _has_store(objects: Objects) -> bool:
    return (objects.git_dir / "lfs").is_dir() or "lfs.storage" in objects.repo.config


def _addresses(remote: Remote, objects: Objects, commit: str, *options: str) -> list[str]:
    """The remote's name, unless git-lfs could not follow that: to a relative path, or to more than one place."""
    named = objects.blob(commit, SETTINGS)
    own = objects.config.keys() & {"lfs.url", f"remote.{remote.name}.lfsurl"}
    if named and _ADDRESS.search(objects.data(named)) and not own:
        raise Refused(
            f"{SETTINGS} names a server for Git LFS, and Mustered takes no address from a commit",
            hint="if that address is right, repeat it in this clone: git config lfs.url URL",
        )
    folder = checkouts.main_root(objects.git_dir) or objects.git_dir
    urls = git.run(objects.git_dir, "remote", "get-url", *options, remote.name).splitlines()
    places = [url if ":" in url.partition("/")[0] else f"file://{(folder / url).resolve()}" for url in urls]
    return [remote.name] if own or places == urls[:1] else places
