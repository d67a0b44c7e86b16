"""Both programs' servers on loopback, and how soon a browser shows their boards."""

import socket
import statistics
import subprocess
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.speed.boards import MUSTERED
from benchmarks.speed.commands import BACKLOG
from tests.support.browser import chromium


@dataclass(frozen=True)
class Server:
    folder: Path
    url: str
    process: psutil.Process
    signin: str | None = None

    def cpu_seconds(self):
        return sum(self.process.cpu_times()[:4])


@contextmanager
def mustered(folder):
    with running(folder, MUSTERED, "serve", "--port", "0", "--log-level", "warning", "--signin-link") as process:
        url, signin = (process.stdout.readline().split()[-1] for _ in range(2))
        yield Server(folder, url, process, signin)


@contextmanager
def backlog(folder):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    with running(folder, BACKLOG, "browser", "--no-open", "--port", str(port)) as process:
        while process.poll() is None:
            with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.1)
        yield Server(folder, f"http://127.0.0.1:{port}", process)


@contextmanager
def running(folder, *command):
    with psutil.Popen(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


def board_seconds(server, rounds):
    """From asking for the page, with an empty cache, until its scripts have run and a card is painted."""
    seconds, signed_in = [], None
    with chromium() as browser:
        for _ in range(rounds + 1):
            with browser.new_context(storage_state=signed_in, viewport={"width": 1400, "height": 800}) as context:
                page = context.new_page()
                page.goto(server.url if signed_in else server.signin or server.url, timeout=120_000)
                painted = page.wait_for_function(_PAINTED, timeout=120_000)
                seconds.append(painted.json_value() / 1000)
                signed_in = context.storage_state()
    return statistics.median(seconds[1:])


_PAINTED = """() => document.querySelector('[draggable=true], .card')
    && new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"""


def idle_share(server, seconds):
    """Of one core."""
    before = server.cpu_seconds()
    time.sleep(seconds)
    return (server.cpu_seconds() - before) / seconds
