"""A client that stops reading a download holds neither its bytes nor a thread."""

import random
import socket
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import psutil

from tests.support.attachments import attach
from tests.support.clone import eventually


def test_forty_stalled_clients_cost_little_and_keep_nobody_waiting(served):
    ws, data = served.ws, random.Random(0).randbytes(6_000_000)
    path, key, url = attach(ws, ws.new(), "big.bin", data), served.key("ana"), urlsplit(served.url)
    server, ana = psutil.Process(served.process.pid), served.http("ana")
    routes = [f"/api/files/{path}", "/api/export.json", "/api/export", f"/api/files/{path}"]
    assert ana.get(routes[0]).content == data and len(ana.get(routes[1]).json()["files"]) > 1
    before = server.memory_info().rss

    def spools():
        return [fd for fd in Path(f"/proc/{server.pid}/fd").iterdir() if fd.stat().st_size >= len(data)]

    with ExitStack() as clients:
        for route in routes * 10:
            client = clients.enter_context(socket.socket())
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            client.settimeout(60)
            client.connect((url.hostname, url.port))
            client.sendall(
                f"GET {route} HTTP/1.1\r\nHost: {url.netloc}\r\nAuthorization: Bearer {key}\r\n\r\n".encode()
            )
            assert client.recv(12) == b"HTTP/1.1 200"
        assert server.memory_info().rss - before < 10 * len(data)
        assert ana.get(routes[0]).content == data
    eventually(lambda: not spools())
    assert ana.head(routes[0]).headers["content-length"] == str(len(data))
