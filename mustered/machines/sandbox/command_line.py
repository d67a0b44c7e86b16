"""The command line that confines a program. It never has a network of its own: `outbound_traffic` is the way out."""

import os
import shutil
import sqlite3
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import field, replace
from functools import cache, lru_cache
from pathlib import Path

import psutil

from mustered.machines import object_stores
from mustered.machines.network import tunnel
from mustered.machines.sandbox import engines, visible_files
from mustered.machines.sandbox.engines import Sandbox
from mustered.machines.sandbox.resource_limits import MOST_PROCESSES
from mustered.model.frozen import frozen
from mustered.model.names import new_id
from mustered.store.disk import temporary_folders
from mustered.store.workspace import Workspace

_KEPT = (
    "LANG",
    "LC_ALL",
    "TZ",
    "USER",
    "PYENV_ROOT",
    "RBENV_ROOT",
    "RUSTUP_HOME",
    "JAVA_HOME",
    *visible_files.CERTIFICATES,
)
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "FTP_PROXY", "ALL_PROXY", "NO_PROXY")
_CONTAINER_MEMORY_SHARE = 0.75
# When memory runs out, the kernel kills the command before the server. Bash spells the limit -u, and dash -p.
_HUMBLE = (
    "{ echo 1000 > /proc/self/oom_score_adj; "
    f'ulimit -u {MOST_PROCESSES} || ulimit -p {MOST_PROCESSES}; }} 2> /dev/null; exec "$@"'
)


@frozen
class Cell:
    folder: Path
    """Where it works."""
    readable: Sequence[Path] = ()
    programs: Sequence[Path] = ()
    """Readable too, but of no use in a container, which has its own."""
    writable: Mapping[Path, Path] = field(default_factory=dict)
    """Each folder outside, by where it shows inside."""
    variables: Mapping[str, str] = field(default_factory=dict)
    inherited: Sequence[str] = ()
    """Variables that it gets from the process that is started, so that no secret is an argument.
    With any named, that process must be given no others."""
    sockets: Sequence[Path] = ()
    """Unix sockets that it may connect to, at `socket_inside`."""
    container_file: Path | None = None
    """Gets a container's id. Killing an engine's client does not stop its container."""
    beneath: Mapping[Path, Path] = field(default_factory=dict)
    """A folder whose files show through a writable one, and are never changed. This takes `can_layer`."""


def prefix(workspace: Workspace, db: sqlite3.Connection, folder: Path, seconds: int = 600) -> list[str]:
    """Runs a program in an existing folder, with no network and a clean environment. Empty without a sandbox.

    A container outlives a client that is killed, so it ends by itself just after the caller's `seconds`."""
    sandbox = engines.find(db)
    limit = ["timeout", "-s", "KILL", str(seconds + 1)] if sandbox and sandbox.is_container else []
    return [*argv(workspace, sandbox, Cell(folder)), *limit] if sandbox else []


def argv(workspace: Workspace, sandbox: Sandbox, cell: Cell) -> list[str]:
    cell = replace(cell, readable=(*cell.readable, *object_stores.readable_in(cell.folder)))
    if sandbox.is_container:
        start = [sandbox.program, *_container(workspace, sandbox, cell)]
        return _through_a_tunnel(sandbox, start, cell.sockets) if cell.sockets else start
    # Bubblewrap stays inside as process 1, where its own environment can be read, even after --clearenv.
    clean = [] if cell.inherited else [shutil.which("env", path=os.defpath) or "env", "-i"]
    return [*clean, sandbox.program, *_bubblewrap(workspace, sandbox, cell)]


def python(sandbox: Sandbox) -> list[str]:
    return ["python3" if sandbox.is_container else str(Path(sys.executable).resolve()), "-I", "-S"]


def script(sandbox: Sandbox, file: str) -> list[str]:
    """Runs a file of ours in there. It goes as text, since a Mac's engine can mount only some folders."""
    return [*python(sandbox), "-c", Path(file).read_text(encoding="utf-8")]


def socket_inside(sandbox: Sandbox, path: Path) -> str:
    return f"/tmp/{new_id(12, source=bytes(path))}.sock" if sandbox.is_container else str(path)


def _through_a_tunnel(sandbox: Sandbox, start: list[str], sockets: Sequence[Path]) -> list[str]:
    outside = [sys.executable, "-I", "-S", tunnel.__file__, tunnel.OUTSIDE, *map(str, sockets)]
    inside = [*script(sandbox, tunnel.__file__), tunnel.INSIDE, *(socket_inside(sandbox, each) for each in sockets)]
    return [*outside, "--", *start, *inside, "--"]


def home(sandbox: Sandbox) -> Path:
    """It starts empty. Toolchains look for their files where the user's home is."""
    return Path("/tmp/home") if sandbox.is_container else Path.home().resolve()


def environment(home: Path) -> dict[str, str]:
    """It holds none of this process's secrets."""
    kept = {name: os.environ[name] for name in _KEPT if name in os.environ}
    return {**kept, "PATH": os.pathsep.join(map(str, visible_files.search_path())), "HOME": str(home)}


def can_layer(sandbox: Sandbox, disk: Path) -> bool:
    """It takes bubblewrap 0.11, Linux 5.11 and a file system that can hold an overlay's changes."""
    return not sandbox.is_container and _can_layer(sandbox.program, disk)


@cache
def _can_layer(program: str, disk: Path) -> bool:
    with temporary_folders.folder(disk) as folder:
        (lower := folder / "lower").mkdir()
        (upper := folder / "upper").mkdir()
        trial = (*engines.ISOLATION, "--ro-bind", "/", "/", *_layers(lower, upper), str(lower))
        return not engines.probe(program, *trial, "/bin/sh", "-c", ":")


def _layers(lower: Path, upper: Path) -> tuple[str, ...]:
    (work := upper.with_suffix(".work")).mkdir(exist_ok=True)
    return ("--overlay-src", str(lower), "--overlay", str(upper), str(work))


def shows(workspace: Workspace, db: sqlite3.Connection, file: Path) -> bool:
    """Whether every command can read it."""
    others = visible_files.located((*visible_files.mustered(), *map(Path, engines.choices(db).folders)))
    readable = visible_files.system().places | others.places
    mounts, real = _mounts(workspace, Cell(Path(os.devnull)), readable), file.resolve()
    return bool(mounts.get(real) or _around(mounts, real))


def _mounts(workspace: Workspace, cell: Cell, readable: Iterable[Path]) -> dict[Path, tuple[Path, bool] | None]:
    """By place, outermost first: what shows there and whether it can be written, or None for an empty cover.

    The `readable` paths are real ones."""
    hidden = {path for path in visible_files.secret(workspace) if path.is_dir() and path != Path("/")}
    wanted: dict[Path, tuple[Path, bool] | None] = {real: (real, False) for real in readable}
    wanted |= {inside.resolve(): (outside.resolve(), True) for inside, outside in cell.writable.items()}
    wanted |= dict.fromkeys(hidden) | {cell.folder.resolve(): (cell.folder.resolve(), True)}
    mounts: dict[Path, tuple[Path, bool] | None] = {}
    for place, source in sorted(wanted.items(), key=lambda entry: entry[0].parts):
        around = _around(mounts, place)
        if (source and (source[1] or not around or around[1])) or (around and not source):
            mounts[place] = source
    return mounts


def _around(mounts: Mapping[Path, tuple[Path, bool] | None], path: Path) -> tuple[Path, bool] | None:
    return next((mounts[parent] for parent in _parents(path) if parent in mounts), None)


@lru_cache(maxsize=512)
def _parents(path: Path) -> tuple[Path, ...]:
    return tuple(path.parents)


def _bubblewrap(workspace: Workspace, sandbox: Sandbox, cell: Cell) -> Iterator[str]:
    system = visible_files.system()
    own = visible_files.located((*map(Path, sandbox.choices.folders), *cell.programs, *cell.readable, *cell.sockets))
    mounts = _mounts(workspace, cell, system.places | own.places)
    beneath = {inside.resolve(): outside for inside, outside in cell.beneath.items()}
    yield from (*engines.ISOLATION, "--proc", "/proc", "--dev", "/dev", "--dir", "/tmp", "--dir", str(home(sandbox)))
    for place, source in mounts.items():
        if source and place in beneath:
            yield from _layers(beneath[place], source[0])
        else:
            yield from ("--bind" if source[1] else "--ro-bind", str(source[0])) if source else ("--tmpfs",)
        yield str(place)
    to_written = (link for path in (*cell.writable, cell.folder) for link in visible_files.links(path))
    for link in {*system.links, *own.links, *to_written}:
        if not _around(mounts, link):
            yield from ("--symlink", str(link.readlink()), str(link))
    for name, value in {**environment(home(sandbox)), **cell.variables}.items():
        if name not in cell.inherited:
            yield from ("--setenv", name, value)
    yield from ("--chdir", str(cell.folder), "--", "/bin/sh", "-c", _HUMBLE, "sandbox")


def _container(workspace: Workspace, sandbox: Sandbox, cell: Cell) -> Iterator[str]:
    yield from ("run", "--rm", "--interactive", "--init", "--pull=never", "--network=none", "--read-only")
    yield from ("--cap-drop=ALL", "--security-opt=no-new-privileges", f"--pids-limit={MOST_PROCESSES}")
    # Its processes are not ours to watch.
    yield from (f"--memory={int(psutil.virtual_memory().total * _CONTAINER_MEMORY_SHARE)}", "--oom-score-adj=1000")
    # SELinux would deny the folder unless it were relabelled.
    yield "--security-opt=label=disable"
    yield "--log-driver=none"  # Podman would copy the output, unmasked, into the system's journal.
    # In rootless Docker, root is our user and every other id is a stranger.
    yield "--user=0:0" if sandbox.is_rootless_docker else f"--user={os.getuid()}:{os.getgid()}"
    if sandbox.is_podman:
        yield from ("--http-proxy=false", *(["--userns=keep-id"] if os.getuid() else []))
    else:  # Docker would set these from its client's config, passwords included.
        yield from (f"--env={name}=" for proxy in _PROXIES for name in (proxy, proxy.lower()))
    # Podman would fill an empty cover with what it covers.
    cover = ["type=tmpfs", *["notmpcopyup"] * sandbox.is_podman]
    yield from (f"--tmpfs={folder}:exec,mode=1777" for folder in ("/tmp", home(sandbox)))
    readable = [path for path in (*map(Path, sandbox.choices.folders), *cell.readable) if path.exists()]
    named = {path.resolve(): path for path in (*readable, *cell.writable, cell.folder)}
    for place, source in _mounts(workspace, cell, map(Path.resolve, readable)).items():
        options = ["type=bind", f"source={source[0]}", *["readonly"] * (not source[1])] if source else cover
        fields = (option.replace('"', '""') for option in (*options, f"target={named.get(place, place)}"))
        yield "--mount=" + ",".join(f'"{option}"' for option in fields)
    yield from (f"--env={name}={value}" for name, value in {"HOME": home(sandbox), **cell.variables}.items())
    yield from (f"--env={name}" for name in cell.inherited)
    yield from [f"--cidfile={cell.container_file}"] if cell.container_file else ()
    yield from (f"--workdir={cell.folder}", "--entrypoint=", sandbox.choices.image)
