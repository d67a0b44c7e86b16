"""Which filter git's attributes give a path. Git is asked only where some line could name one."""

import os
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from propcache.api import cached_property

from mustered.model.frozen import frozen
from mustered.store.disk import temporary_folders
from mustered.store.git import git
from mustered.store.git.checkouts import Checkout
from mustered.store.git.objects import Objects

FILE = ".gitattributes"
_OF_THE_SYSTEM = tuple(f"{prefix}/etc/gitattributes" for prefix in ("", "/usr/local", "/opt/homebrew"))
_NO_NAME = ("unspecified", "unset", "set")
_PLAIN_ENDING = re.compile(r"[\w./-]*\Z", re.ASCII)


@frozen
class Site:
    """A folder for git to take as its work tree."""

    folder: Path
    env: Mapping[str, str]


class Attributes:
    """Those of a commit and of its checkout. Where they differ, a filter that either one names applies."""

    def __init__(self, objects: Objects, commit: str | None, checkout: Checkout | None, *, exact: bool) -> None:
        """Unless `exact`, the user's own attributes file is found by libgit2, which starts no process."""
        self._objects, self._commit, self._checkout, self._exact = objects, commit, checkout, exact
        self._endings: Callable[[str], tuple[str, ...]] = cache(self._find_endings)
        self._found: dict[str, tuple[str, bool] | None] = {}

    def filters(self, paths: Iterable[str]) -> dict[str, str]:
        """The name of the filter, for those of the paths that have one."""
        likely = [path for path in paths if path.lower().endswith(self._endings(posixpath.dirname(path)))]
        if new := [path for path in likely if path not in self._found]:
            self._found |= dict.fromkeys(new) | self._ask(new)
        return {path: found[0] for path in likely if (found := self._found[path])}

    @contextmanager
    def site(self, path: str, name: str) -> Iterator[Site]:
        """Where git gives the path that filter. A filter may need the checkout, for a script or settings there."""
        if self._checkout and self._found.get(path) == (name, True):
            yield Site(self._checkout.root, {})
        else:
            with self._aside({FILE: f"* filter={name}\n".encode()}) as site:
                yield site

    def _ask(self, paths: list[str]) -> dict[str, tuple[str, bool]]:
        """Each name, with whether the checkout gives it."""
        files = {file: self._committed(file) for file in files_above(paths)}
        found: dict[str, tuple[str, bool]] = {}
        if self._checkout is None or any(text != self._on_disk(file) for file, text in files.items()):
            with self._aside(files) as site:
                found |= {path: (name, False) for path, name in _check(site, paths)}
        if self._checkout:
            found |= {path: (name, True) for path, name in _check(Site(self._checkout.root, {}), paths)}
        return found

    @contextmanager
    def _aside(self, files: Mapping[str, bytes]) -> Iterator[Site]:
        with temporary_folders.folder() as folder:
            # A tree that someone else made can hold any name.
            for file in (file for file, text in files.items() if text and not {"..", ""} & {*file.split("/")}):
                (folder / file).parent.mkdir(parents=True, exist_ok=True)
                (folder / file).write_bytes(files[file])
            git_dir = (self._checkout or self._objects).git_dir
            env = {"GIT_DIR": str(git_dir), "GIT_WORK_TREE": str(folder), "GIT_INDEX_FILE": f"{folder}/.index"}
            yield Site(folder, env)

    def _find_endings(self, folder: str) -> tuple[str, ...]:
        """A path in the folder has no filter unless it ends in one of these."""
        file = posixpath.join(folder, FILE)
        above = self._endings(posixpath.dirname(folder)) if folder else self._uncommitted_endings
        return (*above, *_endings_in(self._committed(file)), *_endings_in(self._on_disk(file)))

    @cached_property
    def _uncommitted_endings(self) -> tuple[str, ...]:
        config, key = self._objects.config if self._exact else self._objects.repo.config, "core.attributesfile"
        usual = f"{os.environ.get('XDG_CONFIG_HOME') or '~/.config'}/git/attributes"
        own = Path((config[key] if key in config else None) or usual).expanduser()  # noqa: SIM401 (it has no `get`)
        root = self._checkout.root if self._checkout else self._objects.git_dir
        files = (self._objects.git_dir / "info/attributes", root / own, *map(Path, _OF_THE_SYSTEM))
        return tuple(ending for file in files for ending in _endings_in(_read(file)))

    def _committed(self, file: str) -> bytes:
        blob = self._objects.blob(self._commit, file)
        return self._objects.data(blob) if blob and blob.is_file else b""

    def _on_disk(self, file: str) -> bytes:
        return _read(f"{self._checkout.root}/{file}") if self._checkout else b""


def files_above(paths: Iterable[str]) -> set[str]:
    """The attribute files that could speak of these paths."""
    folders = {path[: slash.end()] for path in paths for slash in re.finditer("/", path)}
    return {folder + FILE for folder in ("", *folders)}


def _endings_in(text: bytes) -> Iterator[str]:
    for line in text.decode("utf-8-sig", errors="replace").lower().split("\n") if b"filter=" in text else ():
        if "filter=" in line and not (pattern := line.split()[0]).startswith("#"):
            plain = _PLAIN_ENDING.search(pattern)
            is_odd = pattern.startswith(("[attr]", '"'))
            yield plain[0].rpartition("/")[2] if plain and not is_odd else ""


def _check(site: Site, paths: list[str]) -> Iterator[tuple[str, str]]:
    asked = "".join(f"{path}\0" for path in paths).encode()
    command = ("-c", "core.fsmonitor=false", "check-attr", "-z", "--stdin", "filter")
    names = git.run(site.folder, *command, stdin=asked, env=site.env).split("\0")[2::3]
    return ((path, name) for path, name in zip(paths, names, strict=True) if name not in _NO_NAME)


def _read(file: Path | str) -> bytes:
    with suppress(OSError), open(file, "rb") as opened:  # noqa: PTH123 (making a Path would double the cost)
        return opened.read()
    return b""
