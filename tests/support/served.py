"""A real `mustered serve` process on a free loopback port."""

import signal
import subprocess
import tempfile
from contextlib import asynccontextmanager
from functools import partial

import httpx
import mcp
from mcp.client.oauth import BearerAuth

from tests.support.forks import Forked

_TLS = httpx.create_ssl_context()
"""Each client would load the certificates again."""


class Served:
    def __init__(self, clone, *options, cold=False):
        """`cold` starts a new interpreter, as a user does. That takes over a second, so the default is a fork."""
        self.ws = clone
        self.options = options
        self.start = clone.spawn if cold else partial(Forked, "-C", clone.path)

    def __enter__(self):
        self.log = tempfile.TemporaryFile("w+")
        self.process = self.start("serve", "--port", "0", *self.options, stderr=self.log)
        first, second = self.process.stdout.readline(), self.process.stdout.readline()
        assert first, self.logged()
        self.url, self.signin = first.split()[-1], second.split()[-1]
        return self

    def __exit__(self, *_):
        assert self.process.poll() not in (-signal.SIGBUS, -signal.SIGSEGV), self.logged()
        self.process.terminate()
        try:
            self.process.wait(60)
        except subprocess.TimeoutExpired:
            self.process.kill()
            raise
        self.process.stdout.close()
        assert "Traceback" not in self.logged()
        self.log.close()

    def logged(self):
        self.log.seek(0)
        return self.log.read()

    def key(self, handle):
        return self.ws.do("create_key", handle=handle)["key"]

    def http(self, handle=None):
        headers = {"Authorization": f"Bearer {self.key(handle)}"} if handle else {}
        return httpx.Client(base_url=self.url, headers=headers, timeout=60, verify=_TLS)

    @asynccontextmanager
    async def mcp(self, handle):
        async with mcp.Client(f"{self.url}/mcp", auth=BearerAuth(self.key(handle))) as client:
            yield Tools(client)


class Tools:
    """The official MCP client, with each tool as a method."""

    def __init__(self, client):
        self.client = client

    def __getattr__(self, name):
        async def call(**arguments):
            result = await self.client.call_tool(name, arguments)
            assert result.is_error == ("error" in result.structured_content)
            return result.structured_content

        return call
