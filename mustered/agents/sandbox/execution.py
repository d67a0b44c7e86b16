"""One shell command in the sandbox, watched by a thread of its own until it, its time or its run is over."""

import os
import select
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from mustered.agents import leftovers
from mustered.agents.sandbox import confining, outlet
from mustered.agents.sandbox.confining import Cell
from mustered.agents.sandbox.engines import Sandbox
from mustered.agents.sandbox.reserves import Reserves
from mustered.store import runs, state
from mustered.store.masking import Mask
from mustered.store.workspace import Workspace

_HEAD_CHARS, _TAIL_CHARS = 6_000, 18_000
_KEPT_BYTES = 256 * 1024
_MOST_MEGABYTES = 64
_LOOK_SECONDS = 0.2
# One argument holds at most 128 KiB, and anyone on the machine can read it, so the script comes on standard input.
_SHELL = ("sh", "-c", 'cat > /tmp/command; exec "$(command -v bash || echo sh)" /tmp/command < /dev/null')


@dataclass(frozen=True)
class Progress:
    is_over: bool
    status: int | None
    text: str
    size: int
    notes: list[str]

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

    def so_far(self) -> Progress:
        is_over = self.over.is_set()
        return Progress(
            is_over, self.status, (self._head + self._tail).decode(errors="replace"), self._size, self.notes
        )

    def _work(self, sandbox: Sandbox, folder: Path) -> None:
        try:
            with closing(state.connect(self.workspace)) as db, ExitStack() as held:
                cell = Cell(folder, variables={"CI": "true", "NO_COLOR": "1"})
                if sandbox.is_container:
                    file = leftovers.container_file(self.workspace, self.run_id, sandbox.engine)
                    cell = replace(cell, container_file=file)
                    held.callback(leftovers.clear, self.workspace, lambda run_id: run_id == self.run_id)
                if sandbox.choices.network:
                    prefix, proxy = held.enter_context(outlet.opened(db, sandbox, cell))
                    held.callback(lambda: self.notes.extend(f"{e.message}." for e in list(proxy.failures.values())[:5]))
                else:
                    prefix = confining.argv(db, sandbox, cell)
                self._watch(
                    prefix, Reserves(folder), lambda: bool((run := runs.get(db, self.run_id)) and not run.ended)
                )
        except OSError as error:
            self.notes.append(f"The sandbox could not be started: {error}")
        finally:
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
            return f"it ran for {self.seconds:g} seconds"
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
