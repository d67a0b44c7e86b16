"""One branch of one repository. Reading where it stands takes no lock and starts no process."""

import re
from collections.abc import Callable, Set
from dataclasses import field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from propcache.api import cached_property

from mustered.model.errors import NotFound
from mustered.model.frozen import frozen
from mustered.model.settings import Settings
from mustered.model.times import Clock, system_clock
from mustered.store.disk import moved_workspace, read_only
from mustered.store.disk.locks import read_text

_joined: Callable[..., Path] = lru_cache(Path.joinpath)
"""A server asks for the same few paths at every request."""


@frozen
class Workspace:
    git_dir: Path
    """The git directory that all worktrees of the clone share."""
    branch: str
    pinned: str | None = None
    """A commit to show in place of the branch's tip. A pinned workspace cannot be written."""
    clock: Clock = system_clock
    served_with: Set[Path] = field(default=frozenset(), compare=False, repr=False)
    """In a server, the git directories of all its workspaces, with those that it is given later."""
    workers: dict[str, Callable[..., Any]] = field(default_factory=dict, compare=False, repr=False)
    """In a server, how to have each connected worker carry out an operation, by its name."""

    @cached_property
    def private(self) -> Path:
        """The folder of what is never committed: indexes, locks and the state."""
        folder = self.git_dir / "mustered"
        if not self.is_read_only:
            folder.mkdir(exist_ok=True)
        return folder

    @cached_property
    def is_read_only(self) -> bool:
        return read_only.is_read_only(self.git_dir / "mustered")

    @cached_property
    def caches(self) -> Path:
        """The folder of what a read may have to write."""
        return read_only.cache_folder(self.git_dir) if self.is_read_only else self.private

    def cache_path(self, *names: str) -> Path:
        return _joined(self.caches, *names)

    def private_path(self, *names: str) -> Path:
        return _joined(self.private, *names)

    @property
    def intent(self) -> Path:
        """A file that exists while a write is under way, or was cut off."""
        return self.private_path("intent")

    @property
    def ref(self) -> str:
        return f"refs/heads/{self.branch}"

    def head(self) -> str:
        if commit := self.pinned or read_ref(self.git_dir, self.ref):
            return commit
        moved_workspace.refuse(self.git_dir)
        raise NotFound(f"the branch {self.branch} no longer exists", hint="`git reflog` shows where it was")

    def on(self, branch: str) -> "Workspace":
        return replace(self, branch=branch, pinned=None)

    def at(self, commit: str) -> "Workspace":
        return replace(self, pinned=commit)

    def main_branch(self, settings: Settings) -> str:
        """The branch where rules apply. When the one in mustered.yml was renamed, it is this one."""
        named = settings.branch or self.branch
        exists = named == self.branch or read_ref(self.git_dir, f"refs/heads/{named}")
        return named if exists or remote_branch(self.git_dir, named) else self.branch


def read_ref(git_dir: Path, ref: str) -> str | None:
    if loose := read_text(f"{git_dir}/{ref}"):  # Making a Path would double the cost of each look at the branch.
        return loose
    for line in (read_text(git_dir / "packed-refs") or "").split("\n"):
        if line.endswith(f" {ref}"):
            return line.partition(" ")[0]
    return None


def remote_branch(git_dir: Path, branch: str) -> str | None:
    """A remote's copy of a branch, such as `origin/mustered`."""
    folder = git_dir / "refs/remotes"
    loose = (str(file.relative_to(folder)) for file in folder.rglob("*") if file.is_file())
    packed = re.findall(r" refs/remotes/(.+)", read_text(git_dir / "packed-refs") or "")
    found = sorted(name for name in (*loose, *packed) if name.partition("/")[2] == branch)
    return min(found, key=lambda name: not name.startswith("origin/"), default=None)
