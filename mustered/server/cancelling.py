"""Ending an MCP client's wait for work when it gives up, so that no run is leased to nobody."""

import asyncio
from collections.abc import Awaitable
from typing import Any, TypeVar

from mcp import MCPError, types
from mcp.server import ServerRequestContext
from mcp.server.streamable_http import REQUEST_CANCELLED

T = TypeVar("T")


class Waits:
    """The SDK sees to this on stdio. Over stateless HTTP, it cannot tell which request a cancellation is for."""

    def __init__(self) -> None:
        self._open: dict[asyncio.Future[Any], tuple[object, object]] = {}

    async def while_wanted(self, context: ServerRequestContext[Any], wait: Awaitable[T]) -> T:
        if context.request is None:
            return await wait
        work, gone = asyncio.ensure_future(wait), asyncio.ensure_future(context.request.receive())
        self._open[gone] = (context.request.state.caller, context.request_id)
        try:
            await asyncio.wait((work, gone), return_when=asyncio.FIRST_COMPLETED)
            if not work.done():
                raise MCPError(REQUEST_CANCELLED, "the wait was cancelled")
            return work.result()
        finally:
            del self._open[gone]
            work.cancel()
            gone.cancel()

    async def cancel(self, context: ServerRequestContext[Any], params: types.CancelledNotificationParams) -> None:
        """Two clients of one agent may use the same id. Both waits then end, which loses nothing."""
        for gone, whose in self._open.items():
            if context.request and whose == (context.request.state.caller, params.request_id):
                gone.cancel()
