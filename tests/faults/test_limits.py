"""Input past a stated limit is refused, by a process that could not hold it. Endless input shows that it is at once."""

import base64
import itertools
import json
import os
import resource
import select
import socket
import sys
from contextlib import suppress
from urllib.parse import urlsplit

import psutil
import pytest

from mustered.messaging.slack import installation
from mustered.store.state import state

MIB = 2**20
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_DATA")


def capped(ws, *command, mib=100, **options):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (mib * MIB, mib * MIB))

    process = ws.spawn(*command, preexec_fn=cap, **options)
    return *process.communicate(), process.returncode


@pytest.mark.parametrize(
    ("command", "limit", "mib"),
    [
        (("new", "Title", "-F", "-"), "1 MiB", 100),
        (("attach", "WEB-1", "/dev/zero"), "10 MiB", 150),
        (("import", "csv", "-"), "100 MiB", 200),
    ],
)
def test_the_cli_refuses_endless_input(ws, command, limit, mib):
    ws.new()
    with open("/dev/zero", "rb") as endless:  # noqa: PTH123
        _, said, code = capped(ws, *command, mib=mib, stdin=endless)
    assert (code, f"limit of {limit}" in said) == (1, True), said


def test_committed_files_past_a_limit_are_problems_and_are_never_loaded(ws):
    item = ws.file(ws.new())
    levels = "".join(f"k{n + 1}: &k{n + 1} [{', '.join([f'*k{n}'] * 9)}]\n" for n in range(12))
    ws.write("boards/WEB/aliases.md", f"---\nk0: &k0 x\n{levels}---\n")
    ws.write("boards/WEB/front.md", f"---\nnote: {'x' * 2**16}\n---\n")
    os.truncate(item, 64 * MIB)
    os.link(item, ws.write(f"{item.with_suffix('')}/shot.png", "").with_name("film.mp4"))
    ws.commit()
    for command in ("log", "tick", "check"):
        printed, said, _ = capped(ws, command, "--json", mib=80)
        assert "Traceback" not in said, said
    messages = " ".join(problem["message"] for problem in json.loads(printed)["items"])
    assert [limit for limit in ("aliases", "64 KiB", "1 MiB", "10 MiB") if limit not in messages] == []


def status_for_endless(server, path, key):
    """Also the MiB that the server took in before it answered."""
    address = urlsplit(server.url)
    head = f"POST {path} HTTP/1.1\r\nHost: {address.netloc}\r\nAuthorization: Bearer {key}\r\n"
    head += "Content-Type: application/json\r\nAccept: application/json\r\nTransfer-Encoding: chunked\r\n\r\n"
    with socket.create_connection((address.hostname, address.port), 30) as connection:
        connection.sendall(head.encode())
        for sent in itertools.count():
            if select.select([connection], [], [], 0)[0] or sent > 200:
                return int(connection.recv(12)[9:]), sent
            with suppress(ConnectionError):
                connection.sendall(b"100000\r\n" + b" " * MIB + b"\r\n")
    return None


def test_the_server_refuses_what_is_past_each_limit_and_goes_on(served, ws):
    ref, key = ws.new(), served.key("ana")
    with state.opened(ws.workspace) as db:
        app = installation.Installation(served.url, "Acme", "T1", "U1", "mustered", "")
        installation.save(db, app, {installation.Secret.SIGNING_SECRET: "0123456789abcdef"})
    routine = {"name": "r", "prompt": "Look", "agent": "dev"}
    film = base64.b64encode(bytes(10 * MIB + 1)).decode()
    cases = [
        ("POST", "/api/items", {"title": "x" * 301}, "300 characters"),
        ("POST", "/api/items", {"title": "x", "labels": ["x" * 61]}, "60 characters"),
        ("POST", "/api/items", {"title": "x", "labels": [f"l{n}" for n in range(20_000)]}, "64 KiB"),
        ("POST", "/api/items", {"title": "x", "description": "é" * (MIB // 2 + 1)}, "1 MiB"),
        ("POST", f"/api/items/{ref}/comments", {"body": "x" * (MIB + 1)}, "1 MiB"),
        ("POST", f"/api/items/{ref}/attachments", {"name": "film.mp4", "content": film}, "10 MiB"),
        ("GET", f"/api/search?query={'x' * 1001}", None, "1000 characters"),
        ("GET", f"/api/search?query={'(' * 41}x", None, "40 terms"),
        ("POST", "/api/bulk-edit", {"refs": [f"WEB-{n}" for n in range(501)], "status": "done"}, "500"),
        ("POST", "/api/chat", {"text": "x" * 12_001}, "12,000"),
        ("POST", "/api/routines", routine | {"iterations": 13}, "12"),
        ("POST", "/api/routines", routine | {"goal": True, "rounds": 21}, "20"),
        ("POST", "/api/routines", routine | {"checks": [f"contains {n}" for n in range(21)]}, "20"),
    ]
    with served.http("ana") as http:
        assert http.post("/api/items", json={"title": "First"}).status_code == 201
        cap = psutil.Process(served.process.pid).memory_info().data + 256 * MIB
        resource.prlimit(served.process.pid, resource.RLIMIT_DATA, (cap, cap))
        head = ws.head
        for method, path, body, limit in cases:
            answer = http.request(method, path, json=body)
            assert (answer.status_code, limit in answer.text) == (400, True), (limit, answer.text[:300])
        assert http.delete("/api/items/a%0Ab").json()["error"]["code"] == "not_found"
        hooks = ("/hooks/github", "/hooks/slack", "/hooks/routines/r")
        for path in ("/api/items", f"/api/items/{ref}/attachments", "/api/work", "/mcp", *hooks):
            status, mib = status_for_endless(served, path, key)
            assert (status, mib < 64) == (413, True), path
        assert (ws.head, http.post("/api/items", json={"title": "x" * 300}).status_code) == (head, 201)


def test_the_server_lifts_a_low_limit_on_open_files(ws):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    with ws.spawn(
        "serve", "--port", "0", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, hard))
    ) as server:
        try:
            assert server.stdout.readline()
            assert resource.prlimit(server.pid, resource.RLIMIT_NOFILE)[0] == min(hard, 10_240)
        finally:
            server.kill()
