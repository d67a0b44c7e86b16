"""The server's own copy of a submodule's repository.

An address that an operator has allowed is fetched with credentials of its own, and never with the repository's. Any
other is fetched as a command in the sandbox could: over HTTP, with no credential, and only where the network's rules
let it."""

import hashlib
import shlex
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from propcache.api import cached_property

from mustered.code.forges import known_forges
from mustered.code.mirrors import submodule_addresses
from mustered.code.mirrors.mirror import FETCH_SECONDS, Mirror, make
from mustered.code.mirrors.submodule_addresses import ALLOWED, Allowed
from mustered.files import paths
from mustered.machines import run_folders
from mustered.machines.network import allowed_addresses
from mustered.machines.network.proxy import Proxy
from mustered.machines.sandbox import engines
from mustered.model.code import Repository
from mustered.model.errors import Forbidden, MusteredError, Refused, Unreachable
from mustered.store.disk import temporary_folders
from mustered.store.disk.locks import locked
from mustered.store.git import git, lfs, mirror_branches
from mustered.store.git.objects import Objects
from mustered.store.git.remotes import cause_in
from mustered.store.workspace import read_ref

FOLDER = "submodules"
"""In the mirror of the repository that has them."""
_KEPT = "refs/kept/"
_EVERYTHING = ("+refs/heads/*:refs/remotes/heads/*", "+refs/tags/*:refs/remotes/tags/*")


class NoSuchCommit(Refused):
    """The submodule's repository answered, and does not have it."""


@dataclass
class SubmoduleMirror:
    top: Mirror
    url: str

    @cached_property
    def allowed(self) -> Allowed | None:
        return ALLOWED.get(self.top.session.state, self._key)

    @property
    def has_credentials(self) -> bool:
        return bool(self.allowed and self.allowed.with_credentials)

    @cached_property
    def folder(self) -> Path:
        """What was fetched with credentials is out of reach once those are withdrawn."""
        name = hashlib.sha256(f"{self.has_credentials} {self.url}".encode()).hexdigest()[:16]
        return self.top.folder / FOLDER / f"{name}.git"

    @property
    def objects(self) -> Objects:
        return Objects(self.folder)

    def obstacle(self) -> Forbidden | None:
        """As far as is known without the network."""
        session = self.top.session
        if self.url.startswith("/"):
            own = (session.workspace.private, run_folders.root(session.state).parent)
            if any(Path(self.url).resolve().is_relative_to(folder.resolve()) for folder in own):
                return Forbidden(f"{self.url} is one of Mustered's own folders")
        if self.has_credentials or self.url.startswith(("http://", "https://")):
            return None
        return Forbidden(f"an operator has not allowed {self.url}", self._hint)

    def has(self, commit: str) -> bool:
        return self.folder.exists() and bool(read_ref(self.folder, _KEPT + commit))

    def fetch(self, commit: str) -> None:
        if obstacle := self.obstacle():
            raise obstacle
        if not self.has(commit):
            self.folder.mkdir(parents=True, exist_ok=True)
            with locked(self.folder / "mustered.lock", seconds=FETCH_SECONDS):
                if not self.has(commit):
                    self._fetch(commit)
        if self.objects.blob(commit, paths.SETTINGS):
            raise Forbidden(f"{self.url} holds a board, which no clone gets")

    def download(self, pointers: Collection[lfs.Pointer]) -> None:
        if not pointers:
            return
        if not self.has_credentials:  # An LFS server names further addresses, and git-lfs goes to some without a proxy.
            text = f"its Git LFS files are only pointers, since an operator has not allowed {self.url}"
            raise Forbidden(text, self._hint)
        with self._reached() as (url, env):
            lfs.download(make(self.folder), url, pointers, env)

    @property
    def _key(self) -> str:
        return submodule_addresses.key(self.top.repository.id, self.url)

    @property
    def _hint(self) -> str:
        command = ("mustered", "board", "submodules", next(iter(self.top.boards), "KEY"), "--allow", self.url)
        return f"an operator can run: {shlex.join(command)}"

    def _fetch(self, commit: str) -> None:
        is_first = not (self.folder / _KEPT).exists()
        seconds = FETCH_SECONDS if self.allowed and is_first else git.NETWORK_SECONDS
        command = (*mirror_branches.OWN, *mirror_branches.FETCH)
        with self._reached() as (url, env):
            # Some servers give out only what a branch or a tag names.
            for wanted in (("--", url, commit), ("--prune", "--", url, *_EVERYTHING)):
                if not (done := git.attempt(make(self.folder), *command, *wanted, env=env, timeout=seconds)).returncode:
                    break
            else:
                cause = cause_in(done.stderr.decode(errors="replace"))
                hint = "check its address and credential" if self.has_credentials else self._hint
                raise Unreachable(f"{self.url} cannot be reached: {cause}", hint)
        if git.attempt(self.folder, *mirror_branches.OWN, "rev-list", "--quiet", f"{commit}^{{commit}}").returncode:
            raise NoSuchCommit(f"{self.url} has no commit {commit[:10]}")
        git.run(self.folder, *mirror_branches.OWN, *git.durably(), "update-ref", _KEPT + commit, commit)

    @contextmanager
    def _reached(self) -> Iterator[tuple[str, Mapping[str, str]]]:
        """Yields the address for git, and its variables."""
        session = self.top.session
        db = session.state
        if self.has_credentials:
            repository = Repository(self.url, "", "")
            token = ALLOWED.secret(db, self._key)
            with suppress(MusteredError):  # The forge's credential may not cover it.
                repository = (not token and known_forges.find(db, self.url)) or repository
            yield repository.url, Mirror(session, repository, token).forge.git_environment()
            return
        # Even a request carries text out, so with the network off only an address that an operator has seen is asked.
        rules = allowed_addresses.rules(db, internet=bool(self.allowed or engines.choices(db).network), listed=True)
        with Proxy(rules) as proxy, temporary_folders.folder() as home:
            try:
                yield self.url, _as_a_stranger(home, proxy.url)
            except Unreachable as error:
                cause = next((each.message for each in proxy.failures.values()), error.message)
                raise Unreachable(cause, self._hint) from None


def _as_a_stranger(home: Path, proxy: str) -> dict[str, str]:
    """The user's settings and `.netrc` hold credentials, and can turn one address into another."""
    blank = ("GIT_CONFIG_PARAMETERS", "GIT_ASKPASS", "SSH_ASKPASS", "NETRC", "no_proxy", "NO_PROXY")
    return {
        **dict.fromkeys(blank, ""),
        **dict.fromkeys(("HOME", "XDG_CONFIG_HOME"), str(home)),
        **dict.fromkeys(("GIT_CONFIG_GLOBAL", "KRB5CCNAME"), str(home / "none")),
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_ALLOW_PROTOCOL": "http:https",
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": "http.proxy",
        "GIT_CONFIG_VALUE_0": proxy,
    }


def refuse_unknown_commits(mirror: Mirror, tip: str) -> None:
    """Nobody else could check out a commit that was made inside a clone's submodule."""
    base = mirror.objects.merge_base(mirror.require(mirror.repository.development), tip)
    for each, commit in submodule_addresses.in_commit(mirror.objects, tip):
        if not base or commit != submodule_addresses.pointer(mirror.objects, base, each.path):
            try:
                SubmoduleMirror(mirror, submodule_addresses.resolve(mirror.repository.url, each.url)).fetch(commit)
            except NoSuchCommit as error:
                raise Refused(
                    f"nothing was pushed, since the submodule {each.path} cannot be checked out: {error.message}",
                    hint="call commit_changes with that path in discard, and ask a person to change that repository",
                ) from None
            except MusteredError:
                continue  # An operator can still allow it, and the checks say so.
