"""What the tests of the sandbox and the browser share."""

import os
import shutil
import subprocess
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from mustered.code.tools import shell_tools
from mustered.machines import shell_operations
from mustered.machines.network import proxy
from mustered.machines.sandbox import resource_limits
from mustered.model.runs import Trigger, Why
from mustered.runs import queue
from mustered.store.disk.sqlite import atomic
from mustered.store.session import DAEMON, Session
from tests.support.clone import eventually

_works = shutil.which("bwrap") and not subprocess.call(["bwrap", "--unshare-all", "--ro-bind", "/", "/", "true"])
needs_bubblewrap = pytest.mark.skipif(
    not _works, reason="needs bubblewrap, with user namespaces: apt install bubblewrap"
)
MEGABYTE = 1_000_000
SHORTAGES = ("disk", "memory", "processes")
FETCH = "python3 -S -c 'import sys, urllib.request as u; print(u.urlopen(sys.argv[1]).read())'"


def timed_out(ws, monkeypatch, command):
    """A command has 90 seconds, which pass as soon as it has printed something."""

    def call():
        return ws.do("run_command", by="dev", command=command, timeout=90)

    with monkeypatch.context() as patch:
        patch.setattr(shell_tools, "PATIENCE_SECONDS", 0)
        eventually(lambda: call()["output"])
    with monkeypatch.context() as patch:
        patch.setattr(shell_operations, "time", SimpleNamespace(monotonic=lambda: time.monotonic() + 90))
        return call()


def only_loopback(monkeypatch):
    """Every name leads to loopback, so nothing can leave this machine. Returns the names that were looked up."""
    asked = []
    monkeypatch.setattr(proxy, "resolve", lambda host: asked.append(host) or [ip_address("127.0.0.1")])
    return asked


def send(ws, *, sandboxed=True, errand="routine x", agent="dev"):
    """Queues an errand."""
    with Session.open(ws.workspace, DAEMON) as session, atomic(session.state):
        reason = Trigger(Why.ERRAND, "a routine")
        queue.send_on_errand(session, session.view.agent(agent), errand, "Work", reason, sandboxed=sandboxed)


def errand(ws, *, sandboxed=True, connect=True):
    """Starts one, which dev pulls."""
    if connect:
        ws.do("connect_agent", handle="dev", runtime="mcp")
    send(ws, sandboxed=sandboxed)
    return ws.work("dev")["run"]


@contextmanager
def site(pages):
    """Serves each path's HTML, or redirects where it is a URL. It has `url`, `place` and the paths that it `got`."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            server.got.append(self.path)
            page = pages.get(self.path.partition("?")[0], "")
            moves = page.startswith(("http://", "file://"))
            self.send_response(302 if moves else 200 if page or self.path == "/favicon.ico" else 404)
            self.send_header(*(("location", page) if moves else ("content-type", "text/html; charset=utf-8")))
            self.send_header("content-length", len(page.encode()))
            self.end_headers()
            self.wfile.write(page.encode())

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.got, server.place = [], f"127.0.0.1:{server.server_port}"
    server.url, server.handle_error = f"http://{server.place}", lambda *_: None
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()


def on_path(monkeypatch, file, script):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(f"#!/bin/sh\n{script}\n")
    file.chmod(0o755)
    monkeypatch.setenv("PATH", f"{file.parent}{os.pathsep}{os.environ['PATH']}")


def exhausting(monkeypatch, kind):
    """A command that takes too much, and the cause that it is stopped for."""
    if kind == "disk":

        def usage(folder):
            return SimpleNamespace(free=MEGABYTE - sum(file.stat().st_size for file in Path(folder).glob("big")))

        monkeypatch.setattr(resource_limits, "shutil", SimpleNamespace(disk_usage=usage))
        return f"head -c {MEGABYTE} /dev/zero > big; sleep 99", "the disk was nearly full"
    if kind == "memory":
        seconds = f"98.{os.getpid()}"  # No other test's command is taken for this one.

        def memory():
            is_taken = any(each.info["cmdline"] == ["sleep", seconds] for each in psutil.process_iter(["cmdline"]))
            return SimpleNamespace(total=10 * MEGABYTE, available=0 if is_taken else MEGABYTE)

        monkeypatch.setattr(psutil, "virtual_memory", memory)
        return f"sleep {seconds}", "it took nearly all the free memory"
    monkeypatch.setattr(resource_limits, "MOST_PROCESSES", 12)
    return "for n in $(seq 13); do sleep 99 & done; wait", "it had more than 12 processes"
