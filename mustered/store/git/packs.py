"""Storing many objects as one pack, with `git fast-import`. libgit2 would write and sync a file for each."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

import pygit2
from pygit2.enums import FileMode

from mustered.model.frozen import frozen
from mustered.store.disk.locks import sync
from mustered.store.git import git, packing
from mustered.store.git.objects import Blob, Objects, mode_like

Files = Mapping[str, bytes | Blob | None]
"""What to put at each path. None removes the file."""

# Left to itself, fast-import turns a small pack into files that it does not sync, and may take `a` for `A`.
_SETTINGS = ("-c", "fastimport.unpackLimit=0", "-c", "core.fsync=all", "-c", "core.ignoreCase=false")
_REF = packing.PIN.encode()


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
    (objects.git_dir / f"{packing.PIN}.lock").unlink(missing_ok=True)  # Left by a git that was killed.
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
