"""Talking to a connector's MCP server."""

from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

import httpx2
import mcp
from mcp import types
from mcp.client.oauth import AuthorizationRequiredError, FileOAuthStore, OAuthApp, OAuthError, UserAuth
from mcp.client.streamable_http import streamable_http_client

from mustered.model.connections import Connector, ConnectorTool, ToolMode
from mustered.model.errors import Invalid, MusteredError, Unreachable
from mustered.model.frozen import frozen
from mustered.store.state import vault
from mustered.store.workspace import Workspace

_CALL_SECONDS = 300.0
_LIST_SECONDS = 30.0
_MOST_PAGES = 50
_EVENT_BYTES = 16 * 1024 * 1024
"""The SDK's own limit of 1 MiB is less than a screenshot."""
_USER = "workspace"


class NeedsAuthorization(MusteredError):
    code = "needs_authorization"


@frozen
class Link:
    """What it takes to reach one connector."""

    workspace: Workspace
    server_url: str
    connector: Connector
    secret: str | None

    @property
    def auth(self) -> UserAuth:
        return oauth_app(self.workspace, self.server_url).auth(
            self.connector.url, user_id=_USER, account=self.connector.name
        )

    async def tools(self) -> list[ConnectorTool]:
        """A tool starts off unless it declares itself read-only or not destructive."""
        found, cursor = [], None
        async with self._client(_LIST_SECONDS) as client:
            for _ in range(_MOST_PAGES):
                page = await client.list_tools(cursor=cursor)
                for tool in page.tools:
                    hints = tool.annotations
                    safe = bool(hints and (hints.read_only_hint or hints.destructive_hint is False))
                    mode = ToolMode.ON if safe else ToolMode.OFF
                    found.append(ConnectorTool(tool.name, tool.description or "", tool.input_schema, mode, safe))
                if not (cursor := page.next_cursor):
                    break
        return found

    async def call(self, tool: str, arguments: Mapping[str, Any]) -> types.CallToolResult:
        async with self._client(_CALL_SECONDS) as client:
            return await client.call_tool(tool, dict(arguments))

    async def tokens(self) -> list[str]:
        """The OAuth access token, so that a result which echoes it can be masked."""
        stored = await self.auth.get_tokens() if self.connector.oauth else None
        return [stored.access_token] if stored else []

    async def authorization_url(self, person_id: str) -> str:
        try:
            request = await self.auth.start_authorization(session_id=person_id, data={"connector": self.connector.name})
        except OAuthError as error:
            raise Unreachable(
                f"{self.connector.name} cannot be authorized: {error}", hint="use a header instead"
            ) from None
        return request.url

    @asynccontextmanager
    async def _client(self, seconds: float) -> AsyncIterator[mcp.Client]:
        connector, statuses = self.connector, []
        headers = {connector.header: self.secret} if connector.header and self.secret else {}

        async def note_status(response: httpx2.Response) -> None:
            statuses.append(response.status_code)

        try:
            async with AsyncExitStack() as stack:
                http = httpx2.AsyncClient(
                    headers=headers,
                    auth=self.auth if connector.oauth else None,
                    timeout=seconds,
                    event_hooks={"response": [note_status]},
                )
                # The SDK follows redirects only within the origin, so the header goes nowhere that no operator chose.
                transport = streamable_http_client(
                    connector.url, http_client=await stack.enter_async_context(http), max_sse_event_size=_EVENT_BYTES
                )
                # Validating lists the tools after each call, and can report a call that was carried out as failed.
                client = mcp.Client(transport, read_timeout_seconds=seconds, validate_tool_results=False)
                yield await stack.enter_async_context(client)
        except Exception as failure:  # noqa: BLE001 (each is raised again in our words)
            cause: BaseException = failure
            while isinstance(cause, BaseExceptionGroup):
                cause = cause.exceptions[0]
            if isinstance(cause, AuthorizationRequiredError):
                hint = f"an operator runs: mustered connector authorize {connector.name}"
                raise NeedsAuthorization(f"{connector.name} is not authorized", hint=hint) from None
            if isinstance(cause, mcp.MCPError) and cause.code == types.INVALID_PARAMS:
                raise Invalid(f"{connector.name} refused the call: {cause}") from None
            status = f" (HTTP {statuses[-1]})" if statuses and statuses[-1] >= 300 else ""
            message = f"{connector.name} failed{status}: {str(cause) or type(cause).__name__}"
            raise Unreachable(message, hint="check its URL and its credential") from None


def oauth_app(workspace: Workspace, server_url: str) -> OAuthApp:
    store = FileOAuthStore(workspace.private / "oauth", encryption_key=vault.master_key())
    return OAuthApp("Mustered", store=store, redirect_uri=f"{server_url}/oauth/{{issuer_hash}}/callback")


async def finish_authorization(workspace: Workspace, server_url: str, callback_url: str, person_id: str) -> str:
    """Returns the connector's name. Only the person who started the flow can finish it."""
    try:
        app = oauth_app(workspace, server_url)
        result = await app.finish_authorization(callback_url, user_id=_USER, session_id=person_id)
    except OAuthError as error:
        raise NeedsAuthorization(f"the authorization failed: {error}", hint="start it again") from None
    return str(result.data["connector"])
