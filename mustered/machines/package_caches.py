"""A repository's package caches on one machine.

Its tasks share one, and may write anything there. Checks have another, which only the set-up of landed code fills. They
get a view of it that is thrown away.

Each is a series of numbered generations. The highest is the current one, and a shared lock keeps one in use."""

import fcntl
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from mustered.machines import run_folders
from mustered.machines.machine import Here, operation
from mustered.machines.sandbox import command_line
from mustered.machines.sandbox.command_line import Cell
from mustered.machines.sandbox.engines import Sandbox
from mustered.store.disk import temporary_folders
from mustered.store.disk.locks import read_text

MOST_BYTES = 10 * 1024**3
_MEASURE_SECONDS = 600
_RETRY_SECONDS = 3600
_UNUSED_SECONDS = 30 * 24 * 3600
_TASKS, _LANDED = "tasks", "landed"
_FOLDERS = {
    "npm_config_cache": "npm",
    "YARN_GLOBAL_FOLDER": "yarn-berry",
    "PIP_CACHE_DIR": "pip",
    "UV_CACHE_DIR": "uv",
    "UV_PYTHON_INSTALL_DIR": "uv-python",
    "CARGO_HOME": "cargo",
    "GOMODCACHE": "go-mod",
    "GOCACHE": "go-build",
    "XDG_CACHE_HOME": "",
}


@contextmanager
def in_a_run(here: Here, cell: Cell) -> Iterator[Cell]:
    """The cell with the tasks' cache, if its folder is a clone."""
    if not (repository := run_folders.repository_id_of(here.state, cell.folder)):
        yield cell
        return
    with _current(_shelf(here, repository, _TASKS)) as generation:
        (files := generation / "files").chmod(0o700)  # Another task may have closed it.
        yield _given(cell, files, files)


@operation
def generation_for_tasks(here: Here, repository: str) -> str:
    """It differs once the cache has been emptied, and what a set-up has installed may refer to the old one."""
    with _current(_shelf(here, repository, _TASKS)) as generation:
        return generation.name


@contextmanager
def thrown_away(here: Here, sandbox: Sandbox | None, cell: Cell, repository: str, scratch: Path) -> Iterator[Cell]:
    """The cell with a view of what landed code has cached. What it writes goes to `scratch`."""
    shelf, changes = _shelf(here, repository, _LANDED), scratch / "files"
    place = shelf / "files" if sandbox else changes
    with _current(shelf) as generation:
        if sandbox and command_line.can_layer(sandbox, here.path("caches")):
            changes.mkdir()
            yield replace(_given(cell, place, changes), beneath={place: generation / "files"})
        else:
            _copy(generation / "files", changes)
            yield _given(cell, place, changes)


@contextmanager
def to_fill(here: Here, sandbox: Sandbox | None, cell: Cell, repository: str, scratch: Path) -> Iterator[Cell]:
    """The cell with a copy of the checks' cache, for `publish`. One that has grown too large starts anew."""
    shelf, files = _shelf(here, repository, _LANDED), scratch / "files"
    with _current(shelf) as generation:
        files.mkdir() if _size(generation) > MOST_BYTES else _copy(generation / "files", files)
    yield _given(cell, shelf / "files" if sandbox else files, files)


def publish(here: Here, repository: str, scratch: Path, inputs: str, *, is_whole: bool) -> None:
    """`inputs` names what the set-up read. One that failed has still fetched something."""
    (scratch / ("filled" if is_whole else "tried")).write_text(inputs, encoding="utf-8")
    with _locked(shelf := _shelf(here, repository, _LANDED), fcntl.LOCK_EX):
        scratch.rename(_next(shelf))
    _remove_older(shelf)


@operation
def is_filled(here: Here, repository: str, inputs: str) -> bool:
    with _current(_shelf(here, repository, _LANDED)) as generation:
        is_tried = read_text(generation / "tried") == inputs and _age(generation / "tried") < _RETRY_SECONDS
        return is_tried or read_text(generation / "filled") == inputs


def tidy(here: Here) -> None:
    """Empties a tasks' cache that has grown too large, and any that nothing has used for a month."""
    temporary_folders.sweep(root := here.path("caches"))
    for shelf in (*root.glob(f"*/{_TASKS}"), *root.glob(f"*/{_LANDED}")):
        is_unused = _age(shelf) > _UNUSED_SECONDS
        if is_unused or (shelf.name == _TASKS and _is_too_large(shelf)):
            with _locked(shelf, fcntl.LOCK_EX):
                (_next(shelf) / "files").mkdir(parents=True)
        _remove_older(shelf)


def _given(cell: Cell, inside: Path, outside: Path) -> Cell:
    # No link can cross from a cache to a clone, and uv would warn of each that it tries.
    variables = {name: str(inside / folder) for name, folder in _FOLDERS.items()} | {"UV_LINK_MODE": "copy"}
    variables["pnpm_config_store_dir"] = str(inside / "pnpm-store")
    if os.path.lexists(cell.folder / "pnpm-lock.yaml"):  # Its name before pnpm 11, of which npm warns.
        variables["npm_config_store_dir"] = variables["pnpm_config_store_dir"]
    return replace(cell, writable={**cell.writable, inside: outside}, variables={**cell.variables, **variables})


def _shelf(here: Here, repository: str, kind: str) -> Path:
    (shelf := here.path("caches") / repository / kind).mkdir(parents=True, exist_ok=True)
    return shelf


def _generations(shelf: Path) -> list[Path]:
    return sorted(shelf.glob("[0-9]*"), key=lambda generation: int(generation.name))


def _next(shelf: Path) -> Path:
    """The time tells it from the generations of a cache that someone has deleted."""
    return shelf / str(max([time.time_ns() // 1000, *(int(each.name) + 1 for each in _generations(shelf))]))


@contextmanager
def _current(shelf: Path) -> Iterator[Path]:
    with ExitStack() as held:
        with _locked(shelf, fcntl.LOCK_EX):
            generation = (_generations(shelf) or [_next(shelf)])[-1]
            (generation / "files").mkdir(parents=True, exist_ok=True)
            held.enter_context(_locked(generation, fcntl.LOCK_SH))
            os.utime(shelf)
        yield generation


def _remove_older(shelf: Path) -> None:
    for generation in _generations(shelf)[:-1]:
        with suppress(OSError), _locked(generation, fcntl.LOCK_EX | fcntl.LOCK_NB):
            temporary_folders.remove(generation)


def _is_too_large(shelf: Path) -> bool:
    for generation in _generations(shelf)[-1:]:
        if not (measured := generation / "measured").exists() or _age(measured) > _MEASURE_SECONDS:
            measured.touch()
            return _size(generation) > MOST_BYTES
    return False


def _size(folder: Path) -> int:
    counted = subprocess.run(["du", "-sk", folder], capture_output=True, check=False).stdout.split()
    return int(counted[0]) * 1024 if counted else 0


def _copy(source: Path, target: Path) -> None:
    """Half a cache may be worse than none."""
    if subprocess.run(["cp", "-a", source, target], capture_output=True, check=False).returncode:
        temporary_folders.remove(target)
        target.mkdir()


def _age(path: Path) -> float:
    return time.time() - path.stat().st_mtime


@contextmanager
def _locked(folder: Path, how: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, how)
        yield
    finally:
        os.close(descriptor)
