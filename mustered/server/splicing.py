"""Putting a tool's `structuredContent` into the HTTP reply as the JSON text that it already is.

Given the values, the MCP SDK would copy them three times and encode them again.
"""

import re

from mcp import types
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mustered.agents.tools import JsonResult
from mustered.model.frozen import frozen

_HELD = "mustered.structured"
_GAP = re.compile(rb'"structuredContent":\s*\{\s*\}')
"""No user's text can match, since quotes inside a JSON string are escaped."""


def hold_back(request: Request, result: types.CallToolResult) -> types.CallToolResult:
    if not isinstance(result, JsonResult):
        return result
    request.scope[_HELD].append(result.text.encode())
    return result.model_copy(update={"structured_content": {}})


@frozen
class Spliced:
    """An ASGI app around the SDK's, which must send each reply in one piece."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start: Message = {}
        held: list[bytes] = scope.setdefault(_HELD, [])

        async def sending(message: Message) -> None:
            if not held:
                await send(message)
            elif message["type"] == "http.response.start":
                start.update(message)
            else:
                body = _GAP.sub(lambda _: b'"structuredContent":' + held[0], message["body"], count=1)
                MutableHeaders(scope=start)["content-length"] = str(len(body))
                await send(start)
                await send({**message, "body": body})

        await self.app(scope, receive, sending)
