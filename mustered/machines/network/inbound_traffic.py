"""The way in to a sandbox's loopback, for its run's browser and commands.

The sandbox calls us and waits to be told a port. A socket that it made itself could be a link to any of this machine's.
"""

import socket
from contextlib import ExitStack, suppress

from mustered.machines import run_cleanup
from mustered.machines.network.bridge import WHICH_PORTS, port_inside

_ANSWER_SECONDS = 5
_MOST_PORTS = 32


class Inlet:
    def __init__(self) -> None:
        self._held = ExitStack()
        self.path = self._held.enter_context(run_cleanup.scratch()) / "s"
        self._listener = socket.create_server(str(self.path), family=socket.AF_UNIX)
        self._listener.settimeout(_ANSWER_SECONDS)

    def connect(self, port: int) -> socket.socket | None:
        """None where nothing listens on that port inside."""
        return None if port == WHICH_PORTS else self._ask(port)

    def ports(self) -> list[int]:
        """The lowest of those that something listens on inside."""
        said = b""
        if line := self._ask(WHICH_PORTS):
            with line, suppress(OSError), line.makefile("rb") as answer:
                said = answer.read(2 * _MOST_PORTS)
        ports = (int.from_bytes(said[at : at + 2]) for at in range(0, len(said), 2))
        return [port for port in ports if port and port_inside(port) == port]

    def _ask(self, port: int) -> socket.socket | None:
        try:
            with self._listener.accept()[0] as line:
                line.settimeout(_ANSWER_SECONDS)
                line.sendall(port.to_bytes(2))
                return line.dup() if line.recv(1) else None
        except OSError:
            return None

    def close(self) -> None:
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self._held.close()
