"""Inside a sandbox: joins loopback ports to the proxy's unix socket, then becomes the command.

Run as: bridge.py SOCKET [HOST:PORT…] -- ARGV…
Each HOST:PORT leads to the same address outside. With `inward` in their place, SOCKET is an inlet's, and what comes
from it is joined to the ports in here. Only the standard library is at hand.
"""

import os
import signal
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial

OWN = ("localhost", "127.0.0.1", "::1", "0.0.0.0")
"""Inside, these name the sandbox itself."""
INWARD = "inward"
WHICH_PORTS = 1
"""Nothing in a sandbox can listen there, so an inlet names it to ask where something does."""
_LISTENING = "0A"
_MAVEN_TOO = "-Daether.connector.http.useSystemProperties=true"
_HEAD_BYTES = 256 * 1024
_MOST_CONNECTIONS = 256


def serve(listener: socket.socket, answer: Callable[[socket.socket], None]) -> None:
    """Until the listener is closed."""
    room = threading.Semaphore(_MOST_CONNECTIONS)

    def attend(client: socket.socket) -> None:
        with client, suppress(OSError, ValueError):
            answer(client)
        room.release()

    with suppress(OSError):
        while room.acquire():
            threading.Thread(target=attend, args=(listener.accept()[0],), daemon=True).start()


def read_head(source: socket.socket) -> list[bytes]:
    """The lines of an HTTP head. What follows it stays unread."""
    head = b""
    while not head.endswith(b"\r\n\r\n"):
        if not (waiting := source.recv(_HEAD_BYTES - len(head), socket.MSG_PEEK)):
            raise ConnectionError
        before, end, _ = (head + waiting).partition(b"\r\n\r\n")
        head += source.recv(len(before + end) - len(head))
    return head.split(b"\r\n")[:-2]


def splice(client: socket.socket, server: socket.socket, before_reply: Callable[[], None] = lambda: None) -> None:
    """Until the server has no more to say."""
    threading.Thread(target=_copy, args=(client, server), daemon=True).start()
    try:
        before_reply()
        _copy(server, client)
    finally:
        client.shutdown(socket.SHUT_RD)


def _copy(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(65536):
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)


def _pass_on(path: str, place: str, client: socket.socket) -> None:
    with socket.socket(socket.AF_UNIX) as proxy:
        proxy.connect(path)
        if place:
            proxy.sendall(f"CONNECT {place} HTTP/1.1\r\n\r\n".encode())
        if not place or b" 200 " in read_head(proxy)[0]:
            splice(client, proxy)


def port_inside(port: int) -> int:
    """Nothing in a sandbox may listen below 1024. The ports that Linux hands out by itself end before 61000."""
    return port + 61000 if 0 < port < 1024 else port


def _listen(place: str) -> socket.socket:
    host, _, port = place.rpartition(":")
    try:
        if host == "[::1]":
            return socket.create_server(("::1", port_inside(int(port))), family=socket.AF_INET6)
        return socket.create_server(("127.0.0.1", port_inside(int(port or 0))))
    except OSError as error:
        sys.exit(f"The sandbox cannot pass {place} on: {error.strerror}")


def _let_in(path: str) -> None:
    """One call always waits at the inlet."""
    while True:
        line = socket.socket(socket.AF_UNIX)
        line.connect(path)
        if not (port := int.from_bytes(line.recv(2, socket.MSG_WAITALL), "big")):
            return  # The inlet has closed.
        threading.Thread(target=_join, args=(line, port), daemon=True).start()


def _join(line: socket.socket, port: int) -> None:
    with line:
        if port == WHICH_PORTS:
            line.sendall(b"+" + b"".join(each.to_bytes(2, "big") for each in sorted(_ports())))
            return
        for host in ("127.0.0.1", "::1"):
            with suppress(OSError), socket.create_connection((host, port)) as app:
                line.sendall(b"+")
                splice(line, app)
                break


def _ports() -> set[int]:
    found = set()
    for table in ("/proc/net/tcp", "/proc/net/tcp6"):
        with suppress(OSError), open(table) as rows:  # noqa: PTH123 (pathlib would slow each start)
            found |= {int(row[1].rpartition(":")[2], 16) for row in map(str.split, rows) if row[3] == _LISTENING}
    return found


def _in_the_background(*jobs: Callable[[], None]) -> None:
    if os.fork() == 0:
        os.setsid()
        os.closerange(0, 3)
        for job in jobs:
            threading.Thread(target=job).start()
        signal.pause()


def _let_out(path: str, places: list[str]) -> None:
    listeners = {place: _listen(place) for place in (*places, "")}
    _in_the_background(*(partial(serve, each, partial(_pass_on, path, place)) for place, each in listeners.items()))
    port = listeners[""].getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    for name, value in {"http_proxy": url, "https_proxy": url, "no_proxy": ",".join(OWN)}.items():
        os.environ[name] = os.environ[name.upper()] = value
    os.environ["NODE_USE_ENV_PROXY"] = "1"
    # Java reads none of those. Maven 3.9 takes its properties only when told to.
    java = [f"-D{scheme}.proxyHost=127.0.0.1 -D{scheme}.proxyPort={port}" for scheme in ("http", "https")]
    for name in ("MAVEN_OPTS", "GRADLE_OPTS", "SBT_OPTS"):
        os.environ[name] = " ".join([os.environ.get(name, ""), *java, _MAVEN_TOO]).strip()


def _become(path: str, places: list[str], argv: list[str]) -> None:
    if places == [INWARD]:
        _in_the_background(partial(_let_in, path))
    else:
        _let_out(path, places)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the command would inherit that.
    try:
        os.execvp(argv[0], argv)
    except OSError as error:
        sys.exit(f"{argv[0]} cannot be started: {error.strerror}")


if __name__ == "__main__":
    end = sys.argv.index("--")
    _become(sys.argv[1], sys.argv[2:end], sys.argv[end + 1 :])
