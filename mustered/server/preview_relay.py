"""Carrying one request, or one WebSocket, between a browser and a preview's app. Nothing is held back or stored."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import aclosing, suppress
from pathlib import Path

import httpx
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import Receive, Scope, Send
from starlette.websockets import WebSocket, WebSocketDisconnect
from websockets.asyncio.client import ClientConnection, unix_connect
from websockets.exceptions import ConnectionClosed, WebSocketException

from mustered.server.disconnects import unless
from mustered.server.preview_headers import GUARDS, Translation

_MESSAGE_BYTES = 16 * 1024 * 1024
_STATUSES = range(200, 600)
_NO_CODE, _BROKEN = 1005, 1006
_IN_A_CLOSE_FRAME = {_NO_CODE: 1000, _BROKEN: 1011}
"""These two say that there was no code, and cannot be sent."""
_LIMITS = httpx.Limits(max_connections=200, max_keepalive_connections=20, keepalive_expiry=1)
"""An app that closes an unused connection first could do so just as a request is sent on it."""


def target_of(scope: Scope) -> str:
    """As the browser sent it."""
    query: bytes = scope["query_string"]
    return bytes(scope["raw_path"] + b"?" * bool(query) + query).decode("latin-1")


async def refuse(scope: Scope, receive: Receive, send: Send, status: int, text: str) -> None:
    if scope["type"] == "websocket":
        await WebSocket(scope, receive, send).close()
    else:
        headers = GUARDS | {"cache-control": "no-store", "x-content-type-options": "nosniff"}
        await PlainTextResponse(f"Mustered: {text}.\n", status, headers)(scope, receive, send)


class Relay:
    def __init__(self, way_in: Path, on_use: Callable[[], None]) -> None:
        self._way_in = str(way_in)
        self._on_use = on_use
        self._transport = httpx.AsyncHTTPTransport(uds=self._way_in, limits=_LIMITS, verify=False)  # It has no TLS.

    async def close(self) -> None:
        await self._transport.aclose()

    async def carry(self, scope: Scope, receive: Receive, send: Send, translation: Translation) -> None:
        """Raises ClientDisconnect where the browser leaves first."""
        if scope["type"] == "websocket":
            await self._socket(WebSocket(scope, receive, send), translation)
            return
        request, is_read = Request(scope, receive), asyncio.Event()

        async def body() -> AsyncIterator[bytes]:
            async for part in request.stream():
                self._on_use()
                yield part
            is_read.set()

        async def leaving() -> None:
            await is_read.wait()
            await receive()

        has_body = "content-length" in request.headers or "transfer-encoding" in request.headers
        content = body() if has_body else b"".join([part async for part in body()])
        await unless(asyncio.ensure_future(leaving()), self._exchange(request, content, send, translation))

    async def _exchange(
        self, request: Request, content: AsyncIterator[bytes] | bytes, send: Send, translation: Translation
    ) -> None:
        headers = _encoded([("host", translation.host), *translation.for_the_app(request.headers)])
        exact = {"target": target_of(request.scope).encode("latin-1")}
        asked = httpx.Request(request.method, "http://app", headers=headers, content=content, extensions=exact)
        try:
            reply = await self._transport.handle_async_request(asked)
            if reply.status_code not in _STATUSES:
                await reply.aclose()
                raise httpx.RemoteProtocolError("no status of HTTP")
        except httpx.TransportError:
            text = f"the app gave no answer in HTTP on its port {translation.port}. The preview's log may say why"
            await refuse(request.scope, request.receive, send, 502, text)
            return
        if "transfer-encoding" in reply.headers or reply.status_code == httpx.codes.NO_CONTENT:
            reply.headers.pop("content-length", None)  # The body was not read by it.
        with suppress(httpx.TransportError):  # A reply that the app breaks off is broken off for the browser too.
            async with aclosing(reply):
                said = ((name.decode("latin-1").lower(), value.decode("latin-1")) for name, value in reply.headers.raw)
                passed = _encoded(translation.for_the_browser(said))
                await send({"type": "http.response.start", "status": reply.status_code, "headers": passed})
                async for part in reply.aiter_raw():
                    await send({"type": "http.response.body", "body": part, "more_body": True})
            await send({"type": "http.response.body"})

    async def _socket(self, browser: WebSocket, translation: Translation) -> None:
        try:
            app = await unix_connect(
                self._way_in,
                f"ws://{translation.host}{target_of(browser.scope)}",
                additional_headers=translation.for_the_app(browser.headers),
                subprotocols=browser.scope.get("subprotocols") or None,
                user_agent_header=None,
                compression=None,
                proxy=None,
                max_size=_MESSAGE_BYTES,
                open_timeout=60,
                ping_interval=None,
                close_timeout=1,
            )
        except (OSError, ValueError, WebSocketException):
            await browser.close()
            return
        async with app:
            with suppress(WebSocketDisconnect):
                await browser.accept(app.subprotocol)
                await unless(asyncio.ensure_future(self._to_the_app(browser, app)), _to_the_browser(app, browser))

    async def _to_the_app(self, browser: WebSocket, app: ClientConnection) -> None:
        last = None
        while (message := await browser.receive())["type"] == "websocket.receive":
            data = message["bytes"] if message.get("text") is None else message["text"]
            if data != last:  # A page that nobody looks at still repeats its heartbeat.
                self._on_use()
            with suppress(ConnectionClosed):
                await app.send(last := data)
        code: int = message["code"]
        await app.close(_IN_A_CLOSE_FRAME.get(code, code), message.get("reason") or "")


async def _to_the_browser(app: ClientConnection, browser: WebSocket) -> None:
    with suppress(RuntimeError):  # The browser has closed it.
        with suppress(ConnectionClosed):
            async for data in app:
                await (browser.send_text(data) if isinstance(data, str) else browser.send_bytes(data))
        code = app.close_code or _BROKEN
        await browser.close(_IN_A_CLOSE_FRAME.get(code, code), app.close_reason)


def _encoded(headers: Iterable[tuple[str, str]]) -> list[tuple[bytes, bytes]]:
    return [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers]
