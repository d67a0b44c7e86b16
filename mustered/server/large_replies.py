"""Large answers wait in a temporary file, so that a slow client holds neither memory nor one of Flask's threads."""

import asyncio
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from weakref import WeakValueDictionary

import flask
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mustered.model.frozen import frozen
from mustered.registry.uploads import Spool
from mustered.server.disconnects import unless

_BODY = "mustered.body"
_PIECE_BYTES = 64 * 1024
_STALL_SECONDS = 120


class Spools:
    """Clients that want the same bytes at the same time share a file.

    One thread fills them all: each thread that has handled large blocks of memory keeps some for good."""

    def __init__(self) -> None:
        self._in_use: WeakValueDictionary[Hashable, Spool] = WeakValueDictionary()
        self._thread = ThreadPoolExecutor(1, "spool")

    def get(self, key: Hashable, fill: Callable[[Spool], object]) -> Spool:
        def make() -> Spool:
            if (spool := self._in_use.get(key)) is None:
                fill(spool := Spool())
                self._in_use[key] = spool
            return spool

        return self._in_use.get(key) or self._thread.submit(copy_context().run, make).result()


def response(spool: Spool, mimetype: str) -> flask.Response:
    """Its body is left to `Spooled`."""
    flask.request.environ["asgi.scope"][_BODY] = spool
    return flask.Response(iter(()), mimetype=mimetype, headers={"Content-Length": str(spool.size)})


@frozen
class Spooled:
    """An ASGI app around Flask's."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_ours = False

        async def sending(message: Message) -> None:
            nonlocal is_ours
            if message["type"] == "http.response.start":
                is_ours = _BODY in scope and message["status"] == 200 and scope["method"] == "GET"
            elif is_ours:
                return
            await send(message)

        await self.app(scope, receive, sending)
        spool = scope.pop(_BODY, None)
        if is_ours:
            with suppress(TimeoutError, ClientDisconnect):
                await unless(asyncio.ensure_future(_hung_up(receive)), _stream(spool, send))


async def _stream(spool: Spool, send: Send) -> None:
    for start in range(0, spool.size, _PIECE_BYTES):
        async with asyncio.timeout(_STALL_SECONDS):
            await send({"type": "http.response.body", "body": spool.read_at(start, _PIECE_BYTES), "more_body": True})
        await asyncio.sleep(0)  # Sending to a fast client never waits.
    await send({"type": "http.response.body"})


async def _hung_up(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
