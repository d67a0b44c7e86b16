"""A real broker on loopback, and real `mustered worker` processes that each have a home of their own."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile

import pytest
import redis

from tests.support.clone import eventually
from tests.support.forks import Forked

PROGRAM = shutil.which("valkey-server") or shutil.which("redis-server")
_IMPORTS = ("mustered.workers.worker", "mustered.runtimes.builtin_loop", "celery.worker", "kombu.transport.redis")
PASSWORD = "broker-0123456789"
needs_broker = pytest.mark.skipif(not PROGRAM, reason="needs Valkey or Redis: apt install redis-server")


class Broker:
    """It keeps nothing on disk, so a restart loses every message."""

    def __init__(self, folder):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.folder, self.url = folder, f"redis://:{PASSWORD}@127.0.0.1:{self.port}/0"
        self.client = redis.Redis.from_url(self.url)

    def start(self):
        options = ("--bind", "127.0.0.1", "--port", str(self.port), "--save", "", "--requirepass", PASSWORD)
        self.process = subprocess.Popen([PROGRAM, *options], cwd=self.folder, stdout=subprocess.PIPE, text=True)
        assert any("Ready to accept" in line for line in self.process.stdout)
        # Its log of slow commands then holds every command that it was sent.
        for name, value in (("slowlog-log-slower-than", 0), ("slowlog-max-len", 10**5)):
            self.client.config_set(name, value)
        return self

    def stop(self):
        self.process.kill(), self.process.wait(), self.process.stdout.close(), self.client.close()


class Worker:
    def __init__(self, home, url, key, *options, **variables):
        home.mkdir(exist_ok=True)
        self.home, self.log = home, tempfile.TemporaryFile("w+")  # noqa: SIM115
        env = {"HOME": str(home), "MUSTERED_WORKER_KEY": key, **variables}
        self.process = Forked("worker", url, *options, stderr=self.log, imports=_IMPORTS, env=env)

    def ready(self):
        said = self.process.stdout.readline()
        assert said, self.logged()
        self.name = said.split()[2]
        return self

    def logged(self):
        return os.pread(self.log.fileno(), 10**6, 0).decode()

    def says(self, text):
        return eventually(lambda: text in self.logged())

    def clones(self):
        return list(self.home.glob(".local/state/mustered/*/clones/*-*"))

    def stop(self):
        self.process.send_signal(signal.SIGCONT), self.process.terminate()
        try:
            self.process.wait(60)
        finally:
            self.process.kill(), self.process.stdout.close()
        sys.stderr.write(self.logged())
        self.log.close()


def shell(ws, script, **options):
    ws.do("connect_agent", handle="dev", runtime="command", command=["sh", "-c", script], **options)
