"""One shell command in the sandbox, watched by a thread of its own until it, its time or its run is over."""

import math
import os
import select
import sqlite3
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from mustered.machines import run_cleanup
from mustered.machines.machine import Here, operation
from mustered.machines.network import bridge
from mustered.machines.network.inbound_traffic import Inlet
from mustered.machines.sandbox import command_line, engines, outbound_traffic
from mustered.machines.sandbox.command_line import Cell
from mustered.machines.sandbox.engines import Sandbox
from mustered.machines.sandbox.resource_limits import Reserves
from mustered.model.frozen import frozen
from mustered.model.words import counted
from mustered.store.state import runs, state
from mustered.store.state.secret_mask import Mask
from mustered.store.workspace import Workspace

_HEAD_CHARS, _TAIL_CHARS = 6_000, 18_000
_KEPT_BYTES = 256 * 1024
_MOST_MEGABYTES = 64
_LOOK_SECONDS = 0.2
# One argument holds at most 128 KiB, and anyone on the machine can read it, so the script comes on standard input.
_SHELL = ("sh", "-c", 'cat > /tmp/command; exec "$(command -v bash || echo sh)" /tmp/command < /dev/null 2>&1')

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

    def output(self, mask: Mask) -> str:
        """Far more is kept than shown, so that no cut falls inside a secret before it is masked."""
        text = mask(self.text)
        if len(text) <= _HEAD_CHARS + _TAIL_CHARS:
            return text
        return f"{text[:_HEAD_CHARS]}\n(The middle of {self.size:,} bytes is left out.)\n{text[-_TAIL_CHARS:]}"


@dataclass
class Execution:
    workspace: Workspace
    run_id: str
    command: str
    seconds: float
    inlet: Inlet | None
    """An app has one, for the browser."""
    status: int | None = None
    notes: list[str] = field(default_factory=list)
    over: threading.Event = field(default_factory=threading.Event)
    _head: bytes = b""
    _tail: bytes = b""
    _size: int = 0
    _is_unwanted: bool = False

    def start(self, sandbox: Sandbox, folder: Path) -> None:
        threading.Thread(target=self._work, args=(sandbox, folder), name="command", daemon=True).start()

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
        return Progress(is_over, self.status, text, self._size, self.notes, bool(line))

    def _work(self, sandbox: Sandbox, folder: Path) -> None:
        try:
            with closing(state.connect(self.workspace)) as db, ExitStack() as held:
                cell, inward = Cell(folder, variables={"CI": "true", "NO_COLOR": "1"}), list[str]()
                if self.inlet:
                    cell, inward = outbound_traffic.bridged(sandbox, cell, self.inlet.path, bridge.INWARD)
                if sandbox.is_container:
                    name = "app" if self.inlet else "shell"
                    file = run_cleanup.container_file(self.workspace, self.run_id, sandbox.engine, name)
                    cell = replace(cell, container_file=file)
                    held.enter_context(run_cleanup.if_host_dies(self.workspace, self.run_id))
                    held.callback(run_cleanup.kill_container, file)
                if sandbox.choices.network:
                    prefix, proxy = held.enter_context(outbound_traffic.opened(self.workspace, db, sandbox, cell))
                    held.callback(lambda: self.notes.extend(f"{e.message}." for e in list(proxy.failures.values())[:5]))
                else:
                    prefix = command_line.argv(self.workspace, sandbox, cell)
                self._watch(prefix + inward, Reserves(folder), lambda: _is_under_way(db, self.run_id))
        except OSError as error:
            self.notes.append(f"The sandbox could not be started: {error}")
        finally:
            if self.inlet:
                self.inlet.close()
            self.over.set()

    def _watch(self, prefix: list[str], reserves: Reserves, has_run: Callable[[], bool]) -> None:
        deadline = time.monotonic() + self.seconds
        with tempfile.TemporaryFile(buffering=0) as script:
            script.write(self.command.encode())
            script.seek(0)
            process = subprocess.Popen(
                [*prefix, *_SHELL],
                stdin=script,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env={**os.environ, run_cleanup.MARK: self.run_id},
                start_new_session=True,
            )
        with process:
            try:
                assert process.stdout
                while not (cause := self._cause_to_stop(deadline, has_run) or reserves.breach(process.pid)):
                    if not self._read(process.stdout.fileno()):
                        with suppress(subprocess.TimeoutExpired):
                            self.status = process.wait(_LOOK_SECONDS)
                            return
                self.notes.append(f"It was stopped: {cause}.")
            finally:
                process.kill()

    def _cause_to_stop(self, deadline: float, has_run: Callable[[], bool]) -> str | None:
        if time.monotonic() > deadline:
            return f"it ran for {counted(self.seconds, 'second')}"
        if self._size > _MOST_MEGABYTES * 1_000_000:
            return f"it printed more than {_MOST_MEGABYTES} MB"
        return "it is no longer wanted" if self._is_unwanted or not has_run() else None

    def _read(self, pipe: int) -> bool:
        """False at the end of the output."""
        waiting = select.poll()
        waiting.register(pipe, select.POLLIN)
        if not waiting.poll(_LOOK_SECONDS * 1000):
            return True
        data = os.read(pipe, _KEPT_BYTES)
        self._size += len(data)
        if len(self._head) < _KEPT_BYTES:
            self._head += data
        else:
            self._tail = (self._tail + data)[-_KEPT_BYTES:]
        return bool(data)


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
        for other in [other for other in _unread if other[0] == key[0] and not _is_under_way(here.state, other[1])]:
            _unread.pop(other).stop()
        execution = _unread.get(key)
        if not execution or execution.command != command:
            if execution:
                execution.stop()
            execution = Execution(here.workspace, run_id, command, seconds or math.inf, Inlet() if port else None)
            _unread[key] = execution
            execution.start(sandbox, here.path(folder))
    progress = execution.wait(patience, port)
    with _lock:
        if progress.is_over and _unread.get(key) is execution:
            del _unread[key]
    return progress


def inlet_of(workspace: Workspace, run_id: str) -> Inlet | None:
    app = _unread.get((workspace.git_dir, run_id, True))
    return app.inlet if app else None


def _is_under_way(db: sqlite3.Connection, run_id: str) -> bool:
    return bool((run := runs.get(db, run_id)) and not run.ended)
