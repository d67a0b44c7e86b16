"""One shell command in the sandbox, watched by a thread of its own until it, its time or the need for it is over."""

import math
import os
import select
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import psutil

from mustered.machines import package_caches, process_tree, run_cleanup
from mustered.machines.machine import Here, operation
from mustered.machines.network import bridge
from mustered.machines.network.inbound_traffic import Inlet
from mustered.machines.sandbox import command_line, engines, outbound_traffic
from mustered.machines.sandbox.command_line import Cell
from mustered.machines.sandbox.engines import Sandbox
from mustered.machines.sandbox.resource_limits import Reserves
from mustered.model.frozen import frozen
from mustered.model.words import counted
from mustered.store.state import runs
from mustered.store.state.secret_mask import Mask
from mustered.store.workspace import Workspace

_HEAD_CHARS, _TAIL_CHARS = 6_000, 18_000
_KEPT_BYTES = 256 * 1024
_MOST_MEGABYTES = 64
_LOOK_SECONDS = 0.2
_VARIABLES = {"CI": "true", "NO_COLOR": "1"}

_unread: dict[tuple[Path, str, bool], "Execution"] = {}
"""Each run's latest command and its latest app, until the result has been handed over."""
_lock = threading.Lock()


@frozen
class Progress:
    is_over: bool
    status: int | None
    text: str
    size: int
    notes: list[str]
    is_listening: bool
    reaches_app: bool

    def output(self, mask: Mask) -> str:
        """Far more is kept than shown, so that no cut falls inside a secret before it is masked."""
        text = mask(self.text)
        if len(text) <= _HEAD_CHARS + _TAIL_CHARS:
            return text
        return f"{text[:_HEAD_CHARS]}\n(The middle of {self.size:,} bytes is left out.)\n{text[-_TAIL_CHARS:]}"


@dataclass
class Execution:
    workspace: Workspace
    owner: str
    """The id of its run or its series, which marks its processes."""
    command: str
    seconds: float
    inlet: Inlet | None = None
    """An app has one, for its run's browser and commands."""
    app: Inlet | None = None
    """That of the app which a command can reach."""
    status: int | None = None
    notes: list[str] = field(default_factory=list)
    over: threading.Event = field(default_factory=threading.Event)
    has_begun: bool = False
    """False where the sandbox failed before it came to the command."""
    is_overdue: bool = False
    _head: bytes = b""
    _tail: bytes = b""
    _size: int = 0
    _is_unwanted: bool = False

    def start(self, sandbox: Sandbox, folder: Path) -> None:
        threading.Thread(target=self._work_in_a_run, args=(sandbox, folder), name="command", daemon=True).start()

    def stop(self) -> None:
        self._is_unwanted = True
        self.over.wait()

    def wait(self, patience: float | None, port: int | None) -> Progress:
        """Until it is over, or listens on the port."""
        deadline, line = time.monotonic() + (math.inf if patience is None else patience), None
        while not (is_over := self.over.wait(_LOOK_SECONDS)) and time.monotonic() < deadline:
            if port and self.inlet and (line := self.inlet.connect(port)):
                line.close()
                break
        text = (self._head + self._tail).decode(errors="replace")
        return Progress(is_over, self.status, text, self._size, self.notes, bool(line), bool(self.app))

    def whole_lines(self) -> str:
        """Where the middle is left out, so are the lines that it cut, which could hold half a secret."""
        if self._size == len(self._head) + len(self._tail):
            return (self._head + self._tail).decode(errors="replace")
        gap = f"\n(The middle of {self._size:,} bytes is left out.)\n".encode()
        return (self._head.rpartition(b"\n")[0] + gap + self._tail.partition(b"\n")[2]).decode(errors="replace")

    def _work_in_a_run(self, sandbox: Sandbox, folder: Path) -> None:
        with self._ending(), Here.open(self.workspace) as here, package_caches.in_a_run(here, Cell(folder)) as cell:
            self._confine(here.state, sandbox, cell, lambda: is_under_way(here.state, self.owner))

    def run(self, db: sqlite3.Connection, sandbox: Sandbox | None, cell: Cell, is_wanted: Callable[[], bool]) -> None:
        """In the caller's thread. With no sandbox, only its environment is kept apart from this process's."""
        with self._ending():
            if sandbox:
                self._confine(db, sandbox, cell, is_wanted)
                return
            with run_cleanup.scratch() as scratch:
                (home := scratch / "home").mkdir()
                own = {"TMPDIR": str(scratch), "RUSTUP_HOME": str(Path.home() / ".rustup"), **_VARIABLES}
                variables = {**own, **command_line.environment(home), **cell.variables}
                argv = [sys.executable, "-E", "-P", process_tree.__file__, *_shell(str(scratch / "command"))]
                self._watch(argv, cell.folder, is_wanted, variables)

    @contextmanager
    def _ending(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.notes.append(f"The sandbox could not be started: {error}")
        finally:
            if self.inlet:
                self.inlet.close()
            self.over.set()

    def _confine(self, db: sqlite3.Connection, sandbox: Sandbox, cell: Cell, is_wanted: Callable[[], bool]) -> None:
        with ExitStack() as held:
            cell, inward = replace(cell, variables={**_VARIABLES, **cell.variables}), list[str]()
            if self.inlet:
                cell, inward = outbound_traffic.bridged(sandbox, cell, self.inlet.path, bridge.INWARD)
            if sandbox.is_container:
                name = "app" if self.inlet else "shell"
                file = run_cleanup.container_file(self.workspace, self.owner, sandbox.engine, name)
                cell = replace(cell, container_file=file)
                held.enter_context(run_cleanup.if_host_dies(self.workspace, self.owner))
                held.callback(run_cleanup.kill_container, file)
            if sandbox.choices.network or self.app:
                way_out = outbound_traffic.opened(self.workspace, db, sandbox, cell, app=self.app)
                prefix, proxy = held.enter_context(way_out)
                held.callback(lambda: self.notes.extend(f"{e.message}." for e in list(proxy.failures.values())[:5]))
            else:
                prefix = command_line.argv(self.workspace, sandbox, cell)
            self._watch([*prefix, *inward, *_shell("/tmp/command")], cell.folder, is_wanted)

    def _watch(
        self, argv: list[str], folder: Path, is_wanted: Callable[[], bool], unconfined: dict[str, str] | None = None
    ) -> None:
        """`unconfined` is the whole environment of a command that has no sandbox."""
        deadline, reserves = time.monotonic() + self.seconds, Reserves(folder)
        with tempfile.TemporaryFile(buffering=0) as script:
            script.write(self.command.encode())
            script.seek(0)
            process = subprocess.Popen(
                argv,
                stdin=script,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                cwd=folder if unconfined else None,
                env={**(unconfined or os.environ), run_cleanup.MARK: self.owner},
                start_new_session=True,
            )
        with process:
            try:
                assert process.stdout
                while not (cause := self._cause_to_stop(deadline, is_wanted) or reserves.breach(process.pid)):
                    if not self._read(process.stdout.fileno()):
                        with suppress(subprocess.TimeoutExpired):
                            self.status = process.wait(_LOOK_SECONDS)
                            return
                self.notes.append(f"It was stopped: {cause}.")
            finally:
                if unconfined and process.returncode is None:
                    run_cleanup.kill(self.workspace, self.owner.__eq__, [psutil.Process(process.pid)])
                process.kill()

    def _cause_to_stop(self, deadline: float, is_wanted: Callable[[], bool]) -> str | None:
        if time.monotonic() > deadline:
            self.is_overdue = True
            is_long = self.seconds >= 120 and not self.seconds % 60
            return f"it ran for {counted(self.seconds // 60, 'minute') if is_long else counted(self.seconds, 'second')}"
        if self._size > _MOST_MEGABYTES * 1_000_000:
            return f"it printed more than {_MOST_MEGABYTES} MB"
        return "it is no longer wanted" if self._is_unwanted or not is_wanted() else None

    def _read(self, pipe: int) -> bool:
        """False at the end of the output."""
        waiting = select.poll()
        waiting.register(pipe, select.POLLIN)
        if not waiting.poll(_LOOK_SECONDS * 1000):
            return True
        data = os.read(pipe, _KEPT_BYTES)
        if not self.has_begun and b"\0" in data:
            self.has_begun = True
            if not (data := data.replace(b"\0", b"", 1)):
                return True
        self._size += len(data)
        if len(self._head) < _KEPT_BYTES:
            self._head += data
        else:
            self._tail = (self._tail + data)[-_KEPT_BYTES:]
        return bool(data)


def _shell(file: str) -> tuple[str, ...]:
    """One argument holds at most 128 KiB, and anyone on the machine can read it, so the script comes on standard input.
    A zero byte says that it has arrived."""
    script = 'cat > "$0" && printf "\\0" && exec "$(command -v bash || echo sh)" "$0" < /dev/null 2>&1'
    return ("sh", "-c", script, file)


@operation
def execute(
    here: Here,
    run_id: str,
    folder: str,
    command: str,
    seconds: float | None,
    patience: float | None,
    port: int | None,
) -> Progress:
    """With a port it is an app, which runs beside the run's commands. The same command again goes on waiting."""
    sandbox, key = engines.find(here.state), (here.workspace.git_dir, run_id, bool(port))
    assert sandbox
    here.path(folder).mkdir(parents=True, exist_ok=True)
    with _lock:
        for other in [other for other in _unread if other[0] == key[0] and not is_under_way(here.state, other[1])]:
            _unread.pop(other).stop()
        execution = _unread.get(key)
        if not execution or execution.command != command:
            if execution:
                execution.stop()
            inlets = (Inlet(), None) if port else (None, inlet_of(here.workspace, run_id))
            execution = Execution(here.workspace, run_id, command, seconds or math.inf, *inlets)
            _unread[key] = execution
            execution.start(sandbox, here.path(folder))
    progress = execution.wait(patience, port)
    with _lock:
        if progress.is_over and _unread.get(key) is execution:
            del _unread[key]
    return progress


def inlet_of(workspace: Workspace, run_id: str) -> Inlet | None:
    app = _unread.get((workspace.git_dir, run_id, True))
    return app.inlet if app and not app.over.is_set() else None


def is_under_way(db: sqlite3.Connection, run_id: str) -> bool:
    return bool((run := runs.get(db, run_id)) and not run.ended)
