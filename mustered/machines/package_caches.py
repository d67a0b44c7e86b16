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
from mustered.machines.sandbox import command_line, engines
from mustered.machines.sandbox.command_line import Cell
from mustered.machines.sandbox.engines import Sandbox
from mustered.store.disk import temporary_folders
from mustered.store.disk.locks import read_text

MOST_BYTES = 10 * 1024**3
_MEASURE_SECONDS = 600
_RETRY_SECONDS = 3600
_UNUSED_SECONDS = 30 * 24 * 3600
_TASKS, _LANDED = "tasks", "landed"
_MOST_INPUTS = 20
_PLACES = {
    "npm_config_cache": ("npm", ".npm"),
    "pnpm_config_store_dir": ("pnpm-store", ".local/share/pnpm/store"),
    "YARN_GLOBAL_FOLDER": ("yarn-berry", ".yarn/berry"),
    "PIP_CACHE_DIR": ("pip", ".cache/pip"),
    "UV_CACHE_DIR": ("uv", ".cache/uv"),
    "UV_PYTHON_INSTALL_DIR": ("uv-python", ".local/share/uv/python"),
    "CARGO_HOME": ("cargo", ".cargo"),
    "GOMODCACHE": ("go-mod", "go/pkg/mod"),
    "GOCACHE": ("go-build", ".cache/go-build"),
    "GEM_HOME": ("gems", ".gem"),
    "XDG_CACHE_HOME": ("", ".cache"),
}
"""By variable: the folder in the cache, and the one in the home folder that it stands in for."""


@contextmanager
def in_a_run(here: Here, cell: Cell) -> Iterator[Cell]:
    """The cell with the tasks' cache, if its folder is a clone."""
    if not (repository := run_folders.repository_id_of(here.state, cell.folder)):
        yield cell
        return
    with _current(_shelf(here, repository, _TASKS)) as generation:
        (files := generation / "files").chmod(0o700)  # Another task may have closed it.
        yield _given(here, cell, files, files)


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
            yield replace(_given(here, cell, place, changes), beneath={place: generation / "files"})
        else:
            _copy(generation / "files", changes)
            yield _given(here, cell, place, changes)


@contextmanager
def to_fill(here: Here, sandbox: Sandbox | None, cell: Cell, repository: str, scratch: Path) -> Iterator[Cell]:
    """The cell with a copy of the checks' cache, for `publish`. One that has grown too large starts anew."""
    shelf, files = _shelf(here, repository, _LANDED), scratch / "files"
    with _current(shelf) as generation:
        if _size(generation) > MOST_BYTES:
            files.mkdir()
        else:
            _copy(generation / "files", files)
            # Boards that share the repository may each have a set-up of their own.
            (scratch / "filled").write_text("\n".join(_filled_for(generation)[-_MOST_INPUTS:]), encoding="utf-8")
    yield _given(here, cell, shelf / "files" if sandbox else files, files)


def publish(here: Here, repository: str, scratch: Path, inputs: str, *, is_whole: bool) -> None:
    """`inputs` names what the set-up read. One that failed has still fetched something."""
    with (scratch / ("filled" if is_whole else "tried")).open("a", encoding="utf-8") as noted:
        noted.write(f"\n{inputs}")
    with _locked(shelf := _shelf(here, repository, _LANDED), fcntl.LOCK_EX):
        scratch.rename(_next(shelf))
    _remove_older(shelf)


@operation
def is_filled(here: Here, repository: str, inputs: str) -> bool:
    with _current(_shelf(here, repository, _LANDED)) as generation:
        is_tried = read_text(generation / "tried") == inputs and _age(generation / "tried") < _RETRY_SECONDS
        return is_tried or inputs in _filled_for(generation)


def _filled_for(generation: Path) -> list[str]:
    return (read_text(generation / "filled") or "").split()


def tidy(here: Here) -> None:
    """Empties a tasks' cache that has grown too large, and any that nothing has used for a month."""
    temporary_folders.sweep(root := here.path("caches"))
    for shelf in (*root.glob(f"*/{_TASKS}"), *root.glob(f"*/{_LANDED}")):
        is_unused = _age(shelf) > _UNUSED_SECONDS
        if is_unused or (shelf.name == _TASKS and _is_too_large(shelf)):
            with _locked(shelf, fcntl.LOCK_EX):
                (_next(shelf) / "files").mkdir(parents=True)
        _remove_older(shelf)


def _given(here: Here, cell: Cell, inside: Path, outside: Path) -> Cell:
    """A cache of the machine's own that an operator shares stays in use, since it may be all there is offline."""
    listed = (*map(Path, engines.choices(here.state).folders), *cell.readable, *cell.writable)
    home = Path.home()
    shared = [folder for folder in listed if home in folder.parents and folder.is_dir()]
    variables = {
        name: str(inside / folder)
        for name, (folder, usual) in _PLACES.items()
        if not any(each.is_relative_to(home / usual) or (home / usual).is_relative_to(each) for each in shared)
    }
    variables["UV_LINK_MODE"] = "copy"  # No link can cross from a cache to a clone, and uv would warn of that.
    variables["PIPENV_VENV_IN_PROJECT"] = "1"  # Its usual place is in the home folder, which ends with the command.
    if (store := variables.get("pnpm_config_store_dir")) and os.path.lexists(cell.folder / "pnpm-lock.yaml"):
        variables["npm_config_store_dir"] = store  # Its name before pnpm 11, of which npm warns.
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
