"""A bad network in front of the server: each write waits, and its first reply is lost."""

import asyncio
import json
import threading
from dataclasses import dataclass, field
from urllib.parse import parse_qs

from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import Response


@dataclass
class Write:
    method: str
    path: str
    values: dict
    key: str | None
    let_go: threading.Event = field(default_factory=threading.Event)
    status: int | None = None
    is_replayed: bool = False
    is_lost: bool = False
    after: object = None
    """What the server then had."""

    @property
    def request(self):
        return self.method, self.path, self.values

    @property
    def was_done(self):
        return self.status < 400 and not self.is_replayed


class BadNetwork:
    """An ASGI app. `look` returns what the server has."""

    def __init__(self, app, look):
        self.app, self.look, self.writes, self.reads = app, look, [], 0

    async def __call__(self, scope, receive, send):
        if scope["type"] != "http":
            await self.app(scope, receive, send)
        elif scope["path"].endswith("/events"):  # Nobody else writes, and a page fetches itself after its own write.
            await Response("retry: 600000\n\n", media_type="text/event-stream")(scope, receive, send)
        elif scope["method"] != "GET" and "/api/" in scope["path"]:
            await self._write(scope, receive, send)
        else:
            await self._read(scope, receive, send)

    async def _read(self, scope, receive, send):
        self.reads += 1
        try:
            await self.app(scope, receive, send)
        finally:
            self.reads -= 1

    async def _write(self, scope, receive, send):
        body, headers, reply = await Request(scope, receive).body(), Headers(scope=scope), []
        values = parse_qs(scope["query_string"].decode())
        values |= json.loads(body) if body and headers["content-type"] == "application/json" else {}
        write = Write(scope["method"], scope["path"], values, headers.get("idempotency-key"))
        only_looks = write.path == "/api/preview" or values.get("dry_run") in (True, ["true"])
        unread = [{"type": "http.request", "body": body}]

        async def again():
            return unread.pop() if unread else await asyncio.Future()

        async def keep(message):
            reply.append(message)

        if only_looks:
            await self.app(scope, again, send)
            return
        is_first = all(write.request != earlier.request for earlier in self.writes)
        self.writes.append(write)
        if is_first:
            await asyncio.to_thread(write.let_go.wait, 60)
        await self.app(scope, again, keep)
        write.is_replayed, write.after = "idempotent-replayed" in Headers(raw=reply[0]["headers"]), self.look()
        write.is_lost, write.status = is_first and reply[0]["status"] < 400, reply[0]["status"]
        if write.is_lost:
            await Response(status_code=504)(scope, receive, send)
            return
        for message in reply:
            await send(message)
