"""Git's packs: storing many objects as one, and having git tidy them.

`git fast-import` writes a pack, where libgit2 would write and sync a file for each object."""

import re
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

import pygit2
from pygit2.enums import FileMode

from mustered.model.errors import MusteredError
from mustered.model.frozen import frozen
from mustered.store.disk.locks import locked, sync
from mustered.store.git import git
from mustered.store.git.objects import Blob, Objects, mode_like
from mustered.store.workspace import Workspace

Files = Mapping[str, bytes | Blob | None]
"""What to put at each path. None removes the file."""

# Left to itself, fast-import turns a small pack into files that it does not sync, and may take `a` for `A`.
_SETTINGS = ("-c", "fastimport.unpackLimit=0", "-c", "core.fsync=all", "-c", "core.ignoreCase=false")
PIN = "refs/mustered/packing"
"""Holds a new pack until a branch does. `git repack -ad` would delete it, where it spares loose objects."""
_REF = PIN.encode()
_PIN_SECONDS = 60
_LOOSE = 6700 // 256
"""Git's default `gc.auto`, in the one folder of 256 that it takes as its sample."""
_ASKING = "0"
"""Git may decline, so only the commits whose id starts with this ask: one in 16."""
MOST_PACKS = 25
"""From 50 on, `git gc --auto` would pack the whole repository again."""
_COLLECT = (*git.NO_HOOKS, "gc", "--auto", "--quiet")
ROLL_UP = ("repack", "--geometric=2", "-d", "--local", "--no-write-bitmap-index", "--threads=1", "--quiet")


@frozen
class Draft:
    """A commit that is not stored yet."""

    files: Files
    message: str
    author: pygit2.Signature
    committer: pygit2.Signature


def tree(objects: Objects, base: str, files: Files) -> str:
    """The tree of commit `base` with these files."""
    opening = b"commit %s\ncommitter Mustered <> 0 +0000\n%sfrom %s\n" % (_REF, _data(b"Packing\n"), base.encode())
    return _import(objects, [opening, *_changes(objects, base, files), b'ls ""\n\n'], "--depth=0").split()[2]


def commits(objects: Objects, base: str, drafts: Sequence[Draft]) -> str:
    """The last of a line of commits on top of `base`."""
    stream = [b"reset %s\nfrom %s\n" % (_REF, base.encode())]
    for draft in drafts:
        people = _person(draft.author), _person(draft.committer)
        stream += (b"commit %s\nmark :1\nauthor %s\ncommitter %s\n" % (_REF, *people), _data(draft.message.encode()))
        stream += _changes(objects, base, draft.files)
    return _import(objects, [*stream, b"\nget-mark :1\n"])


def _import(objects: Objects, stream: Iterable[bytes], *options: str) -> str:
    (objects.git_dir / f"{PIN}.lock").unlink(missing_ok=True)  # Left by a git that was killed.
    command = (*git.NO_HOOKS, *_SETTINGS, "fast-import", "--quiet", "--force", *options)
    answer = git.run(objects.git_dir, *command, stdin=b"".join(stream))
    sync(objects.git_dir / "objects/pack")
    return answer


def _changes(objects: Objects, base: str, files: Files) -> Iterator[bytes]:
    # fast-import would take names such as `.git`, which libgit2 refuses and no clone could check out.
    names, any_tree = objects.repo.TreeBuilder(), objects.commit(base).tree_id
    for part in {part for path, content in files.items() if content is not None for part in path.split("/")}:
        names.insert(part, any_tree, FileMode.TREE)
    for path, content in files.items():
        name = b'"%s"' % re.sub(rb'["\\\n]', lambda odd: b"\\%03o" % ord(odd[0]), path.encode())
        if isinstance(content, bytes):
            yield b"M %o inline %s\n%s" % (mode_like(objects.blob(base, path)), name, _data(content))
        else:
            yield b"M %o %s %s\n" % (content.mode, content.id.encode(), name) if content else b"D %s\n" % name


def _data(content: bytes) -> bytes:
    return b"data %d\n%s\n" % (len(content), content)


def _person(who: pygit2.Signature) -> bytes:
    return b"%s <%s> %d +0000" % (who.raw_name, who.raw_email, who.time)


def collect_when_due(workspace: Workspace) -> None:
    """A board may never see a git command that runs `gc`. Git decides, by its settings, and packs in the background."""
    with suppress(OSError, MusteredError):
        if workspace.head().startswith(_ASKING) and len(list((workspace.git_dir / "objects/17").iterdir())) > _LOOSE:
            git.attempt(workspace.git_dir, *_COLLECT, *_grace(workspace))


def _grace(workspace: Workspace) -> list[str]:
    """Until its branch moves, a write's objects are unreachable, and `gc.pruneExpire=now` would delete them."""
    expiry = git.attempt(workspace.git_dir, "config", "--type=expiry-date", "gc.pruneExpire").stdout
    return ["--prune=1.day.ago"] * (int(expiry or 0) > time.time() - 24 * 3600)


def unpin(workspace: Workspace) -> None:
    """Under the write lock. Not at once, since a repack may have read the branch before it moved."""
    pin = workspace.git_dir / PIN
    with suppress(OSError):
        if pin.stat().st_mtime < time.time() - _PIN_SECONDS:
            pin.unlink()


def can_roll_up(config: Mapping[str, str]) -> bool:
    is_special = any(key.endswith((".promisor", ".partialclone", ".preciousobjects")) for key in config)
    return git.version() >= (2, 32) and not is_special


def roll_up_when_due(workspace: Workspace) -> None:
    """Each group of writes leaves a small pack, and each slows every look-up. They are merged in the background."""
    kinds = [file.suffix for file in (workspace.git_dir / "objects/pack").glob("*")]
    if kinds.count(".pack") - kinds.count(".keep") > MOST_PACKS:
        threading.Thread(target=_roll_up, args=[workspace], name="packing", daemon=True).start()


def _roll_up(workspace: Workspace) -> None:
    with suppress(OSError, MusteredError), locked(workspace.private / "packing.lock", wait=False) as is_ours:
        if is_ours:
            git.attempt(workspace.git_dir, *ROLL_UP)
