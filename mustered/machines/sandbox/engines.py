"""An operator's choices for the sandbox, and which program on this machine can make one."""

import os
import shutil
import sqlite3
import subprocess
import time
from enum import StrEnum

from mustered.model.frozen import frozen
from mustered.store.state.records import Table

_PROBE_SECONDS = 15
_RETRY_SECONDS = 30
_INFO = ("info", "--format", "{{json .}}")
ISOLATION = ("--unshare-all", "--cap-drop", "ALL", "--new-session", "--die-with-parent")


class Engine(StrEnum):
    AUTO = "auto"
    BUBBLEWRAP = "bubblewrap"
    PODMAN = "podman"
    DOCKER = "docker"
    OFF = "off"


@frozen
class Choices:
    network: bool | None = None
    """None until an operator has answered, which counts as no."""
    engine: Engine = Engine.AUTO
    image: str = "python:3"
    folders: tuple[str, ...] = ()
    """Every command may read these too."""


@frozen
class Sandbox:
    engine: Engine
    program: str
    choices: Choices

    @property
    def is_container(self) -> bool:
        return self.engine is not Engine.BUBBLEWRAP

    @property
    def is_podman(self) -> bool:
        """It is often installed under Docker's name too."""
        return self.engine is Engine.PODMAN or "buildahVersion" in _asked(self.program, *_INFO)[1]

    @property
    def is_rootless_docker(self) -> bool:
        return not self.is_podman and "name=rootless" in _asked(self.program, *_INFO)[1]


_CHOICES = Table("sandbox", Choices)
_PROGRAMS = {Engine.BUBBLEWRAP: "bwrap", Engine.PODMAN: "podman", Engine.DOCKER: "docker"}
_probed: dict[tuple[str, ...], tuple[float, str | None, str]] = {}


def choices(db: sqlite3.Connection) -> Choices:
    return _CHOICES.get(db, "") or Choices()


def choose(db: sqlite3.Connection, chosen: Choices) -> None:
    _CHOICES.put(db, "", chosen)


def find(db: sqlite3.Connection) -> Sandbox | None:
    return next((sandbox for sandbox in _installed(db) if _fault(sandbox) is None), None)


def why_none(db: sqlite3.Connection) -> str:
    engine = choices(db).engine
    if faults := [f"{sandbox.engine} does not work here ({_fault(sandbox)})" for sandbox in _installed(db)]:
        return "; ".join(faults)
    absent = {Engine.OFF: "an operator switched it off", Engine.AUTO: "bubblewrap, Podman and Docker are not installed"}
    return absent.get(engine, f"{engine} is not installed")


def _installed(db: sqlite3.Connection) -> list[Sandbox]:
    chosen = choices(db)
    wanted = [engine for engine in _PROGRAMS if chosen.engine in (engine, Engine.AUTO)]
    return [Sandbox(engine, program, chosen) for engine in wanted if (program := shutil.which(_PROGRAMS[engine]))]


def _fault(sandbox: Sandbox) -> str | None:
    """An installed program may be of no use: user namespaces may be forbidden, or an engine stopped."""
    if sandbox.is_container:
        fault = probe(sandbox.program, "image", "inspect", sandbox.choices.image)
        return fault or (probe(sandbox.program, *_INFO) if sandbox.engine is Engine.DOCKER else None)
    mounts = ("--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev")
    return probe(sandbox.program, *ISOLATION, *mounts, "--setenv", "PATH", os.defpath, "true")


def probe(*argv: str) -> str | None:
    """What a command complains of, if it fails."""
    return _asked(*argv)[0]


def _asked(*argv: str) -> tuple[str | None, str]:
    """Its complaint and its output. Success is remembered for good, and failure for a while."""
    until, fault, output = _probed.get(argv, (0.0, None, ""))
    if time.monotonic() >= until:
        try:
            done = subprocess.run(argv, input=b"", capture_output=True, timeout=_PROBE_SECONDS, check=False)
            said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            output = done.stdout.decode(errors="replace")
            fault = (said or f"status {done.returncode}") if done.returncode else None
        except (OSError, subprocess.TimeoutExpired) as error:
            fault = str(error)
        _probed[argv] = time.monotonic() + (_RETRY_SECONDS if fault else float("inf")), fault, output
    return fault, output
