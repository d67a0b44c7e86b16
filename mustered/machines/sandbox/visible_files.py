"""Which of this machine's files a confined command may read, and which it never may."""

import os
import sys
import time
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

from platformdirs import user_state_path

from mustered.model.frozen import frozen
from mustered.store.state import state, vault
from mustered.store.workspace import Workspace

CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store")
# The rest of /etc holds passwords, private keys and services' environments.
_ETC = (
    *("alternatives", "ld.so.cache", "passwd", "group", "hosts", "nsswitch.conf", "localtime", "os-release"),
    *("services", "protocols", "mime.types", "fonts", "java*", "maven", "php", "R", "chromium*", "claude-code"),
    *("ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "pki/tls/certs", "pki/tls/cert.pem", "pki/ca-trust"),
    *("ca-certificates", "crypto-policies"),
)
# Never the whole of the folder above: ~/.cargo also holds a token, and ~/.local a keyring.
_BESIDE_PROGRAMS = (
    *("lib", "lib64", "libexec", "include", "conf", "pyvenv.cfg"),
    *("version", "versions", "installs", "plugins", "pyenv.d", "rbenv.d", "Cellar", "opt"),
    *("ssl/cert.pem", "ssl/cacert.pem", "ssl/certs"),  # Conda's Python cannot load pygit2 without them.
)


@frozen
class Located:
    """Where some paths really lead, and the symbolic links on the way."""

    places: frozenset[Path]
    links: frozenset[Path]


def search_path() -> list[Path]:
    return [folder for folder in map(Path, os.get_exec_path()) if folder.is_absolute() and folder != Path("/")]


def located(paths: Iterable[Path]) -> Located:
    there = [path for path in dict.fromkeys(paths) if os.access(path, os.F_OK)]
    return Located(frozenset(map(Path.resolve, there)), frozenset(link for path in there for link in links(path)))


def system() -> Located:
    """The system's programs, and the toolchains on PATH.

    Finding them costs as much as running git, which one tool does many times. So they are found once a second."""
    certificates = (Path(os.environ[name]) for name in CERTIFICATES if os.environ.get(name))
    rustup = Path(os.environ.get("RUSTUP_HOME") or Path.home() / ".rustup")
    return _system((*certificates, rustup), tuple(search_path()), int(time.monotonic()))


@lru_cache(maxsize=1)
def _system(named: tuple[Path, ...], on_path: tuple[Path, ...], _second: int) -> Located:
    settings = (path for name in _ETC for path in Path("/etc").glob(name))
    folders = dict.fromkeys((*on_path, *(linked for each in on_path for linked in _linked_environments(each))))
    return located((*map(Path, _SYSTEM), *settings, *named, *(part for each in folders for part in _toolchain(each))))


def _linked_environments(folder: Path) -> Iterator[Path]:
    """pipx, uv and Poetry's installer give a tool an environment of its own, and put only a link to it on PATH."""
    for link in filter(Path.is_symlink, folder.glob("*")) if Path.home() in folder.parents else ():
        real = Path(os.path.realpath(link)).parent
        if os.access(real.parent / "pyvenv.cfg", os.F_OK):
            yield real


def program(path: Path) -> Iterator[Path]:
    """A program, with the package that it was installed in."""
    real = path.resolve()
    yield path
    yield from (folder for folder in real.parents if folder.name == "node_modules")
    yield from (part for folder in (path.parent, real.parent) if folder.name == "bin" for part in _toolchain(folder))


def mustered() -> Iterator[Path]:
    """The package alone, since a workspace may lie beside it."""
    yield Path(__file__).parents[2]
    yield from program(Path(sys.executable))


def _toolchain(folder: Path) -> Iterator[Path]:
    yield folder
    if folder.name in ("bin", "shims") and folder.parent not in (Path.home(), Path("/")):
        yield from (folder.parent / name for name in _BESIDE_PROGRAMS)
    if (folder.parent / "pyvenv.cfg").exists() and (python := (folder / "python").resolve()).parent != folder.resolve():
        yield from (folder / "python", *_toolchain(python.parent))


def secret(workspace: Workspace) -> set[Path]:
    """These stay hidden even inside a folder that may be read. So do the other workspaces that this process serves."""
    found = {Path.home(), user_state_path("mustered"), vault.key_file().parent}
    around_the_state = state.file(workspace).resolve().parents[1]  # A link may have put it elsewhere.
    for git_dir in workspace.served_with | {workspace.git_dir, around_the_state}:
        linked = [(file.parent / file.read_text().strip()).parent for file in git_dir.glob("worktrees/*/gitdir")]
        found |= {git_dir, *linked, *([git_dir.parent] if git_dir.name == ".git" else [])}
    return {path.resolve() for path in found}


def links(path: Path) -> Iterator[Path]:
    """Each symbolic link that opening an existing path passes through."""
    for part in (*reversed(path.parents), path):
        if part.is_symlink():
            link = part.parent.resolve() / part.name
            yield link
            yield from links(link.parent / link.readlink())
