"""The app that a series of commands ends in: how far it is, and the way from the server to its port.

A worker opens no port, so connections to an app there share one line, whose bytes travel as operations."""

import itertools
import socket
import threading
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from mustered.machines import command_series
from mustered.machines.machine import SERVER, Here, Machine, operation
from mustered.machines.network.bridge import splice
from mustered.machines.network.tunnel import Line
from mustered.model.errors import MusteredError
from mustered.model.frozen import frozen
from mustered.store.session import DAEMON, Session
from mustered.store.workspace import Workspace

Joiner = Callable[[socket.socket, int], None]
"""Joins a connection to a port of the app, until either end closes."""
_OUTPUT_CHARS = 20_000
_PART_BYTES = 1024 * 1024

_lines: dict[str, socket.socket] = {}
"""On a worker: the near end of each series' line."""


@frozen
class Glance:
    is_app: bool = False
    """The commands before it are done."""
    output: str = ""
    """The last lines of the present command, not yet masked."""
    ports: tuple[int, ...] = ()


@operation
def glance(here: Here, series_id: str) -> Glance:
    if not (execution := command_series.present_command(series_id)):
        return Glance()
    ports, output = tuple(execution.inlet.ports() if execution.inlet else ()), execution.whole_lines()
    if len(output) > _OUTPUT_CHARS:
        output = output[-_OUTPUT_CHARS:].partition("\n")[2]  # A cut line could hold half a secret.
    return Glance(bool(execution.inlet), output, ports)


@contextmanager
def reached(machine: Machine, series_id: str) -> Iterator[Joiner]:
    """Once the app has started."""
    if machine.name == SERVER:
        yield partial(_join, series_id)
        return
    machine.do(open_line, series_id)
    near, line = _new_line(None)
    numbers = itertools.count(1)
    for carry in (_carry_there, _carry_back):
        _start(_on_the_worker, machine.session.workspace, machine.name, partial(carry, series_id, near))
    try:
        yield lambda client, port: line.call(client, next(numbers), port.to_bytes(2))
    finally:
        _hang_up(near)


def _connect(series_id: str, port: int) -> socket.socket:
    """Where nothing listens, it is a socket that reads as closed."""
    execution = command_series.present_command(series_id)
    app = (execution.inlet.connect(port) if execution and execution.inlet else None) or socket.socket(socket.AF_UNIX)
    app.settimeout(None)
    return app


def _join(series_id: str, client: socket.socket, port: int) -> None:
    with _connect(series_id, port) as app:
        splice(client, app)


def _new_line(answer: Callable[[int, bytes], None] | None) -> tuple[socket.socket, Line]:
    """The line speaks through the socket, and ends with it."""
    near, far = socket.socketpair()
    line = Line(source := far.makefile("rb"), far.fileno())

    def listen() -> None:
        with far, source:
            with suppress(OSError):
                line.listen(answer)
            line.close()

    _start(listen)
    return near, line


def _hang_up(near: socket.socket) -> None:
    with near, suppress(OSError):
        near.shutdown(socket.SHUT_RDWR)


def _on_the_worker(workspace: Workspace, worker: str, carry: Callable[[Machine], None]) -> None:
    """The series finds out for itself that its worker has gone."""
    with suppress(MusteredError, OSError), Session.open(workspace, DAEMON) as session:
        carry(Machine(session, worker))


def _carry_there(series_id: str, near: socket.socket, machine: Machine) -> None:
    while data := near.recv(_PART_BYTES):
        machine.do(write_line, series_id, b64encode(data).decode())


def _carry_back(series_id: str, near: socket.socket, machine: Machine) -> None:
    while data := machine.do(read_line, series_id):
        near.sendall(b64decode(data))


@operation
def open_line(here: Here, series_id: str) -> None:
    def answer(number: int, port: bytes) -> None:
        with _connect(series_id, int.from_bytes(port)) as app:
            line.channels[number].join(app)
        del line.channels[number]

    def end_with_the_app() -> None:
        if execution := command_series.present_command(series_id):
            execution.over.wait()
        _hang_up(_lines.pop(series_id))

    _lines[series_id], line = _new_line(answer)
    _start(end_with_the_app)


@operation
def write_line(here: Here, series_id: str, data: str) -> None:
    with suppress(KeyError, OSError):
        _lines[series_id].sendall(b64decode(data))


@operation
def read_line(here: Here, series_id: str) -> str:
    """Waits for the next bytes. There are none once the app has ended."""
    with suppress(KeyError, OSError):
        return b64encode(_lines[series_id].recv(_PART_BYTES)).decode()
    return ""


def _start(work: Callable[..., object], *arguments: object) -> None:
    threading.Thread(target=work, args=arguments, name="app's line", daemon=True).start()
