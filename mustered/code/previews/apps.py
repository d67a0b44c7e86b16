"""One preview's app, from its checkout to its end, in a thread of its own."""

import logging
import re
import socket
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from mustered.code.mirrors.mirror import Mirror
from mustered.code.previews import obstacles, records
from mustered.code.previews.records import Preview, Stage
from mustered.code.task_clones import clean_checkouts
from mustered.machines import command_series, log_excerpts, run_cleanup, served_apps
from mustered.machines.command_series import Cache, Plan
from mustered.machines.machine import SERVER, Machine, WorkerLost
from mustered.machines.network.bridge import serve
from mustered.model.checks import CommandResult, Result
from mustered.model.errors import MusteredError, Refused
from mustered.model.words import counted
from mustered.store.session import DAEMON, Session
from mustered.store.state import state
from mustered.store.state.secret_mask import Mask
from mustered.store.workspace import Workspace

log = logging.getLogger("mustered")

PORT = 4871
"""Every sandbox has a loopback of its own, so all previews can have this one. No framework takes it for a helper."""
_FIRST_RANDOM_PORT = 32768
_PORT_PATIENCE_SECONDS = 2
"""An app may start its database or its debugger just before it listens on $PORT."""
_RUNNING_LOOK_SECONDS = 1


@dataclass(eq=False)
class App:
    workspace: Workspace
    preview: Preview
    url: str
    used: datetime
    """When a browser last asked for something, or else when it became ready."""
    is_wanted: bool = True
    machine: str | None = None
    port: int | None = None
    way_in: Path | None = None
    """Once it listens, this unix socket leads to its port."""
    _stage: Stage = Stage.CHECKOUT
    _since: float = field(default_factory=time.monotonic)
    """When it reached its stage."""
    _next_look: float = 0
    _listens_since: float | None = None
    _output: str = ""

    @property
    def knows_its_address(self) -> bool:
        return _uses(self.preview.command, "PREVIEW_URL")

    def run(self, busy_machines: Sequence[str | None]) -> None:
        try:
            with Session.open(self.workspace, DAEMON) as session:
                stage, cause = Stage.FAILED, self._carry_out(session, busy_machines)
        except WorkerLost as error:
            stage, cause = Stage.STOPPED, error.message
        except (MusteredError, OSError) as error:
            stage, cause = Stage.FAILED, str(error)
        except Exception:
            log.exception("a preview broke")
            stage, cause = Stage.FAILED, "Mustered failed, and its log says why"
        self.way_in = None  # Whoever has heard of its end must get the cause, and not a dead socket.
        if self.is_wanted:
            with state.opened(self.workspace) as db:
                records.advance(db, self.preview, stage, Mask(db)(cause))

    def _carry_out(self, session: Session, busy_machines: Sequence[str | None]) -> str:
        """Returns why it ended by itself."""
        if obstacle := obstacles.find(session):
            raise obstacle
        self.machine = min(obstacles.machines(session), key=busy_machines.count, default=SERVER)
        preview, machine, mirror = self.preview, Machine(session, self.machine), Mirror.of(session, self.preview.board)
        minutes = mirror.repository.check_minutes
        with clean_checkouts.of_commit(mirror, machine, preview.commit) as folder, ExitStack() as held:

            def goes_on() -> bool:
                if self.is_wanted and time.monotonic() >= self._next_look:
                    self._look(machine, held, minutes)
                return self.is_wanted

            plan = Plan(
                folder,
                preview.repository,
                (*filter(None, [preview.setup]), preview.command),
                minutes * 60,
                Cache.THROWN_AWAY,
                may_be_unconfined=False,
                is_set_up=bool(preview.setup),
                app_variables={"PORT": str(PORT), "PREVIEW_URL": self.url, "PYTHONUNBUFFERED": "1"},
            )
            results, _ = command_series.run(machine, plan, goes_on, preview.id)
        self._write_log(results[-1].log)
        return self._cause_of_end(results[-1], is_app=len(results) == len(plan.commands), minutes=minutes)

    def _look(self, machine: Machine, held: ExitStack, minutes: int) -> None:
        seen = machine.do(served_apps.glance, self.preview.id)
        if seen.output != self._output:
            self._output = seen.output
            self._write_log(log_excerpts.of(seen.output, (), machine.session.mask))
        self.port = self._port_among(seen.ports) or self.port
        if self.port and not self.way_in:
            self._open(machine, held)
        is_starting = seen.is_app or not self.preview.setup
        stage = Stage.RUNNING if self.way_in else Stage.STARTING if is_starting else Stage.SETUP
        if stage is not self._stage:
            self._stage, self._since = stage, time.monotonic()
            records.advance(machine.session.state, self.preview, stage)
        if stage is Stage.STARTING and time.monotonic() > self._since + minutes * 60:
            raise Refused(f"the app did not listen on $PORT ({PORT}) within {counted(minutes, 'minute')}")
        self._next_look = time.monotonic() + _RUNNING_LOOK_SECONDS * bool(self.way_in)

    def _port_among(self, ports: Sequence[int]) -> int | None:
        """$PORT wins whenever it comes. An app that takes no notice of that has its lowest port shown."""
        if PORT in ports:
            return PORT
        chosen = [port for port in ports if port < _FIRST_RANDOM_PORT]
        if not chosen or self.port in (PORT, *chosen) or _uses(self.preview.command, "PORT"):
            return None
        self._listens_since = self._listens_since or time.monotonic()
        return min(chosen) if time.monotonic() >= self._listens_since + _PORT_PATIENCE_SECONDS else None

    def _open(self, machine: Machine, held: ExitStack) -> None:
        join = held.enter_context(served_apps.reached(machine, self.preview.id))
        path = held.enter_context(run_cleanup.scratch()) / "s"
        listener = held.enter_context(socket.create_server(str(path), family=socket.AF_UNIX))
        held.callback(_shut, listener)
        arguments = (listener, lambda client: join(client, self.port or PORT))
        threading.Thread(target=serve, args=arguments, name="preview's socket", daemon=True).start()
        self.used, self.way_in = self.workspace.clock(), path

    def _write_log(self, text: str) -> None:
        if text and self.is_wanted:
            (file := records.log_file(self.workspace, self.preview)).parent.mkdir(mode=0o700, exist_ok=True)
            file.with_suffix(".new").write_text(text, encoding="utf-8")
            file.with_suffix(".new").replace(file)

    def _cause_of_end(self, last: CommandResult, *, is_app: bool, minutes: int) -> str:
        if not is_app:
            is_overdue = last.result is Result.STOPPED
            return f"the set-up took more than {counted(minutes, 'minute')}" if is_overdue else "the set-up failed"
        if last.result.is_pass:
            return "its command ended, though it has to keep running in the foreground"
        return "the app crashed or was stopped" if self.way_in else "the app ended before it listened on a port"


def _uses(command: str, variable: str) -> bool:
    return bool(re.search(rf"\$\{{?{variable}\b", command))


def _shut(listener: socket.socket) -> None:
    """Closing it would not end a wait for the next connection."""
    with suppress(OSError):
        listener.shutdown(socket.SHUT_RDWR)
