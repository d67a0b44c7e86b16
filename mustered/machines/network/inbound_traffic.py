"""The way in to a sandbox's loopback, for the browser.

The sandbox calls us and waits to be told a port. A socket that it made itself could be a link to any of this machine's.
"""

import socket
from contextlib import ExitStack, suppress

from mustered.machines import run_cleanup

_ANSWER_SECONDS = 5


class Inlet:
    def __init__(self) -> None:
        self._held = ExitStack()
        self.path = self._held.enter_context(run_cleanup.scratch()) / "s"
        self._listener = socket.create_server(str(self.path), family=socket.AF_UNIX)
        self._listener.settimeout(_ANSWER_SECONDS)

    def connect(self, port: int) -> socket.socket | None:
        """None where nothing listens on that port inside."""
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
