"""A server's MCP tools, for a client that speaks only standard input and output."""

from collections.abc import Mapping
from typing import Any

import httpx2
from mcp import MCPError, types

from mustered.cli import rest_client
from mustered.cli.server_login import Login
from mustered.model.frozen import frozen
from mustered.model.names import new_id
from mustered.registry.action import Json

_TIMEOUT = httpx2.Timeout(30, read=None)
"""How long a tool may take is for the client to say."""


@frozen
class Relay:
    """Each call is one request to a stateless endpoint. Cancelling it hangs up, which ends a wait there too."""

    login: Login
    http: httpx2.AsyncClient
    wants_text: bool = False

    async def list(self) -> list[types.Tool]:
        return types.ListToolsResult.model_validate(await self._ask("tools/list")).tools

    async def call(self, name: str, arguments: Mapping[str, Any]) -> types.CallToolResult:
        return types.CallToolResult.model_validate(await self._ask("tools/call", name=name, arguments=arguments))

    async def _ask(self, method: str, **params: Any) -> Json:
        headers = {"Authorization": f"Bearer {self.login.token}", "Accept": "application/json, text/event-stream"}
        message = {"jsonrpc": "2.0", "id": new_id(), "method": method, "params": params}
        url = f"{self.login.url}/mcp{'?results=text' * self.wants_text}"
        try:
            response = await self.http.post(url, json=message, headers=headers, timeout=_TIMEOUT)
            if not response.is_success:
                raise rest_client.refusal(
                    self.login, f"{response.status_code} {response.reason_phrase}", response.content
                )
            answer = response.json()
        except (httpx2.HTTPError, httpx2.InvalidURL, ValueError) as failure:
            raise rest_client.no_answer(self.login, str(failure) or type(failure).__name__) from None
        if "error" in answer:
            raise MCPError(**answer["error"])
        return answer["result"]
