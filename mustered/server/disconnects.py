"""Ending a request when its client gives up, so that no run is leased to nobody and no write lands unawaited."""

import asyncio
from collections.abc import Awaitable
from typing import Any, TypeVar

from mcp import MCPError, types
from mcp.server import ServerRequestContext
from mcp.server.streamable_http import REQUEST_CANCELLED
from starlette.requests import ClientDisconnect

T = TypeVar("T")


async def unless(gone: asyncio.Future[Any], wait: Awaitable[T]) -> T:
    """Raises ClientDisconnect if `gone` ends first."""
    work = asyncio.ensure_future(wait)
    try:
        await asyncio.wait((work, gone), return_when=asyncio.FIRST_COMPLETED)
        if not work.done():
            raise ClientDisconnect
        return work.result()
    finally:
        work.cancel()
        gone.cancel()


class Waits:
    """MCP's. The SDK sees to this on stdio. Over stateless HTTP, it cannot tell which request a cancellation is for."""

    def __init__(self) -> None:
        self._open: dict[asyncio.Future[Any], tuple[object, object]] = {}

    async def while_wanted(self, context: ServerRequestContext[Any], wait: Awaitable[T]) -> T:
        if context.request is None:
            return await wait
        gone = asyncio.ensure_future(context.request.receive())
        self._open[gone] = (context.request.state.caller, context.request_id)
        try:
            return await unless(gone, wait)
        except ClientDisconnect:
            raise MCPError(REQUEST_CANCELLED, "the call was cancelled") from None
        finally:
            del self._open[gone]

    async def cancel(self, context: ServerRequestContext[Any], params: types.CancelledNotificationParams) -> None:
        """Two clients of one agent may use the same id. Both calls then end, and each client is told so."""
        for gone, whose in self._open.items():
            if context.request and whose == (context.request.state.caller, params.request_id):
                gone.cancel()
