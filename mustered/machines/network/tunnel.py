"""Carries a container's connections to unix sockets of ours over its standard input and output.

On a Mac a container lives in a virtual machine, where no socket of ours can be mounted.

Outside: tunnel.py outside SOCKET… -- ENGINE'S ARGV…
Inside:  tunnel.py inside SOCKET… -- ARGV…
What connects to the nth socket inside is joined to the nth outside. Only an image's standard library is at hand.
"""

from __future__ import annotations

import itertools
import os
import queue
import select
import socket
import struct
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import IO

OUTSIDE, INSIDE = "outside", "inside"
_HEAD = struct.Struct("!BIH")
"""A frame's kind, its channel and its length."""
_OPEN, _DATA, _MORE, _ENOUGH = range(4)
_STANDARD = 0
"""The channel of the command's own input and output."""
_CLOSED = -1
_CHUNK = 2**16 - 1
_WINDOW = 4
"""How many frames a channel sends ahead, so that one slow reader holds up no other."""
_MOST_CONNECTIONS = 256


class Channel:
    """Two streams, one each way. Empty data ends a stream."""

    def __init__(self, line: Line, number: int) -> None:
        self.send = partial(line.send, number)
        self.arrived: queue.Queue[bytes] = queue.Queue(_WINDOW + 1)
        self.room = threading.Semaphore(_WINDOW)
        self.is_wanted = True

    def carry(self, read: Callable[[int], bytes]) -> None:
        with suppress(OSError):
            while self.room.acquire() and self.is_wanted and (data := read(_CHUNK)):
                self.send(_DATA, data)
        self.send(_DATA, b"")

    def deliver(self, write: Callable[[bytes], object], end: Callable[[], object]) -> None:
        for data in iter(self.arrived.get, b""):
            try:
                write(data)
                self.send(_MORE, b"")
            except OSError:
                self.send(_ENOUGH, b"")
        with suppress(OSError):
            end()

    def join(self, connection: socket.socket) -> None:
        delivery = _start(self.deliver, connection.sendall, partial(connection.shutdown, socket.SHUT_WR))
        self.carry(connection.recv)
        if not self.is_wanted:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RD)
        delivery.join()


class Line:
    def __init__(self, source: IO[bytes], sink: int) -> None:
        self.channels = {_STANDARD: Channel(self, _STANDARD)}
        self._source = source
        self._sink = sink
        self._lock = threading.Lock()

    def send(self, number: int, kind: int, data: bytes) -> None:
        with self._lock, suppress(OSError):  # `listen` finds out that the other end has gone.
            _write(self._sink, _HEAD.pack(kind, number, len(data)) + data)

    def call(self, connection: socket.socket, number: int, about: bytes) -> None:
        """Joins the connection to whatever the other end answers with."""
        channel = self.channels[number] = Channel(self, number)
        if self._sink != _CLOSED:
            channel.send(_OPEN, about)
            channel.join(connection)
        del self.channels[number]

    def close(self) -> None:
        """For a process that goes on after `listen` has returned."""
        with self._lock:
            self._sink = _CLOSED
        for channel in list(self.channels.values()):
            channel.is_wanted = False
            channel.room.release()
            with suppress(queue.Full):  # Then its end has arrived.
                channel.arrived.put_nowait(b"")

    def listen(self, answer: Callable[[int, bytes], None] | None = None) -> None:
        """Until the other end has gone, or sends more than it may. A command could take the inner end over."""
        with suppress(struct.error, queue.Full):
            while len(self.channels) <= 2 * _MOST_CONNECTIONS:
                kind, number, size = _HEAD.unpack(self._source.read(_HEAD.size))
                data, channel = self._source.read(size), self.channels.get(number)
                if channel and kind == _DATA:
                    channel.arrived.put_nowait(data)
                elif channel:
                    channel.is_wanted &= kind == _MORE
                    channel.room.release()
                elif kind == _OPEN and answer:
                    self.channels[number] = Channel(self, number)
                    _start(answer, number, data)


def _outside(paths: list[str], argv: list[str]) -> int:
    def answer(number: int, which: bytes) -> None:
        with socket.socket(socket.AF_UNIX) as connection:
            with suppress(OSError, IndexError):  # Then it reads as closed.
                connection.connect(paths[which[0]])
            line.channels[number].join(connection)
        del line.channels[number]

    engine = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert engine.stdin
    assert engine.stdout
    line = Line(engine.stdout, engine.stdin.fileno())
    standard = line.channels[_STANDARD]
    _start(standard.carry, partial(os.read, 0))
    output = _start(standard.deliver, partial(_write, 1), lambda: None)
    line.listen(answer)
    engine.stdout.close()
    engine.stdin.close()
    standard.arrived.put(b"")
    output.join()
    return engine.wait()


def _inside(paths: list[str], argv: list[str]) -> int:
    def attend(connection: socket.socket, which: int, number: int) -> None:
        with connection:
            line.call(connection, number, bytes([which]))
        room.release()

    def accept(listener: socket.socket, which: int) -> None:
        while room.acquire():
            _start(attend, listener.accept()[0], which, next(numbers))

    def read_output(size: int) -> bytes:
        """What the command left running may keep its output open."""
        return os.read(output, size) if output in select.select([output, ended], [], [])[0] else b""

    line, numbers, room = Line(sys.stdin.buffer, 1), itertools.count(1), threading.Semaphore(_MOST_CONNECTIONS)
    for which, path in enumerate(paths):
        _start(accept, socket.create_server(path, family=socket.AF_UNIX), which)
    command = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert command.stdin
    assert command.stdout
    standard, output, (ended, end) = line.channels[_STANDARD], command.stdout.fileno(), os.pipe()
    _start(standard.deliver, partial(_write, command.stdin.fileno()), command.stdin.close)
    _start(_one_after_another, line.listen, partial(os._exit, 1))  # A container ends with this process.
    _start(_one_after_another, command.wait, partial(os.close, end))
    standard.carry(read_output)
    command.stdout.close()
    return command.wait()


def _one_after_another(*steps: Callable[[], object]) -> None:
    for step in steps:
        step()


def _start(work: Callable[..., object], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


def _write(descriptor: int, data: bytes) -> None:
    while data:
        data = data[os.write(descriptor, data) :]


if __name__ == "__main__":
    split = sys.argv.index("--")
    status = {OUTSIDE: _outside, INSIDE: _inside}[sys.argv[1]](sys.argv[2:split], sys.argv[split + 1 :])
    os._exit(status if status >= 0 else 128 - status)  # Other threads are still reading.
