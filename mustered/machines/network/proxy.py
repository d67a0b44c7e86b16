"""An HTTP proxy that connects only where its rules allow. Every request of a browser or a sandbox passes it."""

import socket
import threading
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from mustered.machines.network import address_rules
from mustered.machines.network.address_rules import Address, Place, Refusal, Rules
from mustered.machines.network.bridge import OWN, read_head, serve, splice
from mustered.machines.network.inbound_traffic import Inlet
from mustered.model.errors import Forbidden, Invalid, MusteredError

_CONNECT_SECONDS = 10
_FAILURES_KEPT = 100


class Proxy:
    """Listens on a unix socket, or else on a free loopback port."""

    def __init__(self, rules: Rules, path: Path | None = None) -> None:
        self.rules = rules
        self.inlet: Inlet | None = None
        """Leads to a sandbox, whose ports come before those of this machine's loopback."""
        self.failures: dict[Place, MusteredError] = {}
        """Clients seldom pass on why a proxy turned them away."""
        self._refused: dict[Refusal, None] = {}
        self._open: set[socket.socket] = set()
        self._listener = (
            socket.create_server(str(path), family=socket.AF_UNIX) if path else socket.create_server(("127.0.0.1", 0))
        )
        threading.Thread(target=serve, args=(self._listener, self._answer), name="proxy", daemon=True).start()

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self._listener.getsockname()[1]}"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for each in (self._listener, *self._open.copy()):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def take_refusals(self) -> tuple[Refusal, ...]:
        refused, self._refused = self._refused, {}
        return tuple(refused.copy())

    def _answer(self, client: socket.socket) -> None:
        try:
            self._open.add(client)
            line, *headers = read_head(client)
            method, target, version = line.decode().split(" ")
            with self._connect(address_rules.place(target)) as server:
                self._open.add(server)
                try:
                    if method == "CONNECT":
                        client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                        splice(client, server)
                    else:
                        path = "/" + target.removeprefix(f"http://{urlsplit(target).netloc}").removeprefix("/")
                        server.sendall(_closing([f"{method} {path} {version}".encode(), *headers]))
                        splice(client, server, lambda: client.sendall(_closing(read_head(server))))
                finally:
                    self._open.discard(server)
        except MusteredError as error:
            status = {Forbidden: "403 Forbidden", Invalid: "400 Bad Request"}.get(type(error), "502 Bad Gateway")
            head = f"HTTP/1.1 {status}\r\nContent-Type: text/plain; charset=utf-8\r\nConnection: close\r\n\r\n"
            client.sendall(f"{head}Mustered: {error.message}\n".encode())
        finally:
            self._open.discard(client)

    def _connect(self, place: Place) -> socket.socket:
        try:
            server = self._dial(place)
        except MusteredError as error:
            if len(self.failures) < _FAILURES_KEPT:
                self.failures[place] = error
                if isinstance(error, Forbidden):
                    self._refused[self.rules.refusal_of(place)] = None
            raise
        server.settimeout(None)
        return server

    def _dial(self, place: Place) -> socket.socket:
        port = place.port or address_rules.PORTS["https"]
        if self.inlet and place.host in OWN and (inside := self.inlet.connect(port)):
            return inside
        try:
            *first, last = self.rules.check(place.host, port, resolve)
            for address in first:
                with suppress(OSError):
                    return socket.create_connection((str(address), port), _CONNECT_SECONDS)
            return socket.create_connection((str(last), port), _CONNECT_SECONDS)
        except OSError as error:
            raise MusteredError(f"{place} does not answer: {error.strerror or error}") from None


def resolve(host: str) -> list[Address]:
    return [ip_address(found[4][0]) for found in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]


def _closing(head: list[bytes]) -> bytes:
    """One request a connection, since the client's next one may be for another host."""
    kept = [line for line in head if not line.lower().startswith((b"connection:", b"keep-alive:", b"proxy-"))]
    upgrades = any(line.lower().startswith(b"upgrade: websocket") for line in head)
    return b"\r\n".join([*kept, b"Connection: Upgrade" if upgrades else b"Connection: close", b"", b""])
