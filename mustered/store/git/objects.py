"""Reading and building git objects with pygit2. Nothing here moves a branch or touches a checkout."""

import os
import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from itertools import islice
from pathlib import Path

import pygit2
from propcache.api import cached_property
from pygit2.enums import FileMode, ObjectType, Option, RepositoryOpenFlag, SortMode

from mustered.files.document import check_size
from mustered.files.errors import Unreadable
from mustered.model.errors import NotFound
from mustered.model.frozen import frozen
from mustered.model.input_limits import ATTACHMENT_BYTES, TEXT_FILE_BYTES
from mustered.model.names import one_line
from mustered.store.git import git

pygit2.option(Option.ENABLE_FSYNC_GITDIR, True)
# These extensions change nothing that Mustered reads through libgit2.
pygit2.option(Option.SET_EXTENSIONS, ["partialclone", "preciousobjects", "relativeworktrees", "submodulepathconfig"], 4)
_TREE_ENTRY = re.compile(rb"[^\0]+\0.{20}", re.DOTALL)
GIT_CRYPT = b"\0GITCRYPT\0"
LFS_POINTER = b"version https://git-lfs.github.com/spec/"
"""How a blob starts that each of these filters has made."""
_GIT_CRYPT_HEADER_BYTES = 22


@frozen
class Blob:
    id: str
    mode: int = FileMode.BLOB

    @property
    def is_file(self) -> bool:
        return self.mode in (FileMode.BLOB, FileMode.BLOB_EXECUTABLE)


@frozen
class Delta:
    path: str
    old: Blob | None
    new: Blob | None


@frozen
class Identity:
    name: str
    email: str


class Objects:
    """One thread's handle on a repository. Commits are named by their hex ids."""

    def __init__(self, git_dir: Path) -> None:
        self.git_dir = git_dir
        try:
            self.repo = pygit2.Repository(str(git_dir), RepositoryOpenFlag.NO_SEARCH | RepositoryOpenFlag.BARE)
        except pygit2.GitError as error:
            raise git.unsupported(git_dir, f"a format that it does not know ({error})") from None
        # During pre-receive, git keeps the pushed objects apart.
        quarantine = Path(os.environ.get("GIT_QUARANTINE_PATH", "/")).resolve()
        if quarantine.is_relative_to(git_dir):
            self.repo.odb.add_disk_alternate(str(quarantine))

    @cached_property
    def config(self) -> dict[str, str]:
        return git.config(self.git_dir)

    def commit(self, commit: str) -> pygit2.Commit:
        return self.repo[commit].peel(pygit2.Commit)

    def has(self, commit: str) -> bool:
        return commit.strip("0") != "" and commit in self.repo

    def resolve(self, revision: str) -> str:
        try:
            return str(self.repo.revparse_single(revision).peel(pygit2.Commit).id)
        except (KeyError, ValueError, pygit2.GitError):
            raise NotFound(f"there is no commit “{revision}”", hint="`mustered log` shows them") from None

    def parents(self, commit: str) -> list[str]:
        """At the edge of a shallow clone there are none."""
        return [str(parent) for parent in self.commit(commit).parent_ids if parent in self.repo]

    def is_ancestor(self, older: str, newer: str) -> bool:
        return older == newer or (self.has(older) and self.repo.descendant_of(newer, older))

    def merge_base(self, one: str, other: str) -> str | None:
        base = self.repo.merge_base(one, other)
        return str(base) if base else None

    def latest(self, tip: str, count: int) -> Iterator[pygit2.Commit]:
        """Newest first, and children before their parents."""
        return islice(self.repo.walk(tip, SortMode.TOPOLOGICAL | SortMode.TIME), count)

    def commits(self, tip: str, *known: str) -> list[pygit2.Commit]:
        """What `tip` holds and the `known` commits do not, parents before children."""
        walker = self.repo.walk(tip, SortMode.TOPOLOGICAL | SortMode.TIME | SortMode.REVERSE)
        for commit in known:
            walker.hide(commit)
        return list(walker)

    def blob(self, commit: str | None, path: str) -> Blob | None:
        try:
            entry = self.commit(commit).tree[path] if commit else None
        except KeyError:
            return None
        return None if entry is None or entry.type == ObjectType.TREE else Blob(str(entry.id), entry.filemode)

    def data(self, blob: Blob) -> bytes:
        if (found := self.repo.get(blob.id)) is None:
            # A partial clone fetches on demand, which only git itself can do.
            git.run(self.git_dir, "cat-file", "-e", blob.id, timeout=git.NETWORK_SECONDS)
            found = self.repo[blob.id]
        return found.read_raw()

    def text(self, commit: str, path: str) -> str | None:
        """For a look at someone's code. None for anything but a file within the limit for texts."""
        blob = self.blob(commit, path) if path else None
        if not (blob and blob.is_file and self.size(blob) <= TEXT_FILE_BYTES):
            return None
        return self.data(blob).decode("utf-8-sig", errors="replace")

    def entries(self, commit: str, folder: str) -> dict[str, bool]:
        """The names in a folder, and whether each is a folder itself."""
        found = self._tree(commit, folder) or ()
        return {(each.raw_name or b"").decode(errors="replace"): isinstance(each, pygit2.Tree) for each in found}

    def text_file(self, blob: Blob) -> bytes:
        """The bytes of a file that Mustered parses. A link or an oversized file is refused unread."""
        if not blob.is_file:
            raise Unreadable(1, "this is a symbolic link, and links are never followed", "commit the file itself")
        check_size(self.size(blob))
        if (data := self.data(blob)).startswith((GIT_CRYPT, LFS_POINTER)):
            how = "encrypted by git-crypt" if data.startswith(GIT_CRYPT) else "kept in Git LFS"
            fix = "take it out of that pattern in .gitattributes, and run `git add --renormalize .`"
            raise Unreadable(1, f"this file is {how}, and Mustered reads only attachments through a filter", fix)
        return data

    def size(self, blob: Blob) -> int:
        try:
            return self.repo.odb.read_header(blob.id)[1]
        except KeyError:
            return len(self.data(blob))

    def blob_size(self, blob: str) -> int | None:
        """For an id that someone gave. None unless the repository has such a blob."""
        kind, size = self.repo.odb.read_header(blob) if self.has(blob) else (None, None)
        return size if kind == ObjectType.BLOB else None

    def is_oversized(self, blob: Blob) -> bool:
        """Past the limit for an attachment, to which git-crypt's header does not count."""
        over = self.size(blob) - ATTACHMENT_BYTES
        return over > 0 and not (over <= _GIT_CRYPT_HEADER_BYTES and self.data(blob).startswith(GIT_CRYPT))

    def diff(self, old: str | None, new: str | None, under: str = "") -> Iterator[Delta]:
        """Walking both trees and skipping equal ids is far faster on a large board than libgit2's diff."""
        return self._diff(self._tree(old, under), self._tree(new, under), f"{under}/" if under else "")

    def _tree(self, commit: str | None, folder: str) -> pygit2.Tree | None:
        if commit is None:
            return None
        tree = self.commit(commit).tree
        if not folder:
            return tree
        return found if folder in tree and isinstance(found := tree[folder], pygit2.Tree) else None

    def _diff(self, old: pygit2.Tree | None, new: pygit2.Tree | None, prefix: str) -> Iterator[Delta]:
        was, now = ([] if tree is None else _TREE_ENTRY.findall(tree.read_raw()) for tree in (old, new))
        before = {entry.raw_name: entry for entry in _only_in(old, was, now)}
        for entry in _only_in(new, now, was):
            earlier = before.pop(entry.raw_name, None)
            if earlier is None or earlier.id != entry.id or earlier.filemode != entry.filemode:
                yield from self._diff_entry(entry.raw_name, earlier, entry, prefix)
        for name, earlier in before.items():
            yield from self._diff_entry(name, earlier, None, prefix)

    def _diff_entry(
        self, name: bytes | None, old: pygit2.Object | None, new: pygit2.Object | None, prefix: str
    ) -> Iterator[Delta]:
        path = prefix + (name or b"").decode(errors="replace")
        trees = [side if isinstance(side, pygit2.Tree) else None for side in (old, new)]
        blobs = [
            None if side is None or isinstance(side, pygit2.Tree) else Blob(str(side.id), side.filemode)
            for side in (old, new)
        ]
        if any(blobs):
            yield Delta(path, blobs[0], blobs[1])
        if any(tree is not None for tree in trees):
            yield from self._diff(trees[0], trees[1], path + "/")

    def creations(self, tip: str, path: str) -> Iterator[str]:
        """The commits that added a file. Two branches may each have done so."""
        stack, seen = [tip] if self.blob(tip, path) else [], {tip}
        while stack:
            commit = stack.pop()
            holders = [parent for parent in self.parents(commit) if self.blob(parent, path)]
            if not holders:
                yield commit
            stack += [parent for parent in holders if parent not in seen]
            seen.update(holders)

    def store(self, data: bytes, like: Blob | None = None) -> Blob:
        return Blob(str(self.repo.create_blob(data)), mode_like(like))

    def build_tree(self, base: str | None, files: Mapping[str, Blob | None]) -> str:
        """The tree of commit `base` with these files replaced or removed."""
        return str(self._build(self._tree(base, ""), files) or self.repo.TreeBuilder().write())

    def _build(self, base: pygit2.Tree | None, files: Mapping[str, Blob | None]) -> pygit2.Oid | None:
        builder = self.repo.TreeBuilder() if base is None else self.repo.TreeBuilder(base)
        folders: dict[str, dict[str, Blob | None]] = {}
        for path, blob in files.items():
            name, _, rest = path.partition("/")
            if rest:
                folders.setdefault(name, {})[rest] = blob
            elif blob:
                if blob.is_file and blob.id not in self.repo:
                    self.data(blob)  # In a partial clone, that fetches it.
                builder.insert(name, blob.id, blob.mode)
            elif builder.get(name) is not None:
                builder.remove(name)
        for name, inside in folders.items():
            old = base[name] if base is not None and name in base else None
            if tree := self._build(old if isinstance(old, pygit2.Tree) else None, inside):
                builder.insert(name, tree, FileMode.TREE)
            elif isinstance(builder.get(name), pygit2.Tree):
                builder.remove(name)
        return builder.write() if len(builder) else None

    @property
    def signs(self) -> bool:
        return git.is_true(self.config.get("commit.gpgsign"))

    def signatures(self, author: Identity, when: datetime) -> tuple[pygit2.Signature, pygit2.Signature]:
        """The author's and the committer's, who is the user of this clone."""
        email = self.config.get("user.email")
        committer = Identity(self.config.get("user.name") or author.name, email) if email else author
        return _signature(author, when), _signature(committer, when)

    def build_commit(
        self, tree: str, parents: list[str], message: str, author: Identity, when: datetime, *, sign: bool = True
    ) -> str:
        """It is signed where git is set to."""
        signatures = self.signatures(author, when)
        if not (sign and self.signs):
            # libgit2's `create_commit` returns an id even where it failed to write the object.
            text = str(self.repo.create_commit_string(*signatures, message, tree, list(parents)))
            return str(self.repo.write(ObjectType.COMMIT, text.encode()))
        env: dict[str, str] = {}
        for role, signature in zip(("AUTHOR", "COMMITTER"), signatures, strict=True):
            env |= {f"GIT_{role}_NAME": signature.name, f"GIT_{role}_EMAIL": signature.email}
            env[f"GIT_{role}_DATE"] = f"@{signature.time} +0000"
        options = [option for parent in parents for option in ("-p", parent)]
        command = (*git.durably(), "commit-tree", "-S", *options, tree)
        return git.run(self.git_dir, *command, stdin=message.encode(), env=env)


def _only_in(tree: pygit2.Tree | None, entries: list[bytes], others: list[bytes]) -> list[pygit2.Object]:
    """Comparing the raw entries first spares making an object for each of a large folder's."""
    shared = set(others)
    return [] if tree is None else [tree[n] for n, entry in enumerate(entries) if entry not in shared]


def _signature(identity: Identity, when: datetime) -> pygit2.Signature:
    """Git's header cannot quote angle brackets or a line break, and libgit2 trims punctuation from both ends."""
    name, email = (one_line(re.sub("[<>]", "", text)).strip(" .,:;\"'\\") for text in (identity.name, identity.email))
    return pygit2.Signature(name or email or "unknown", email or "unknown", int(when.timestamp()), 0)


def mode_like(old: Blob | None) -> int:
    """A file that is rewritten stays executable."""
    return old.mode if old and old.is_file else FileMode.BLOB


def blob_id(data: bytes) -> str:
    return str(pygit2.hash(data))
