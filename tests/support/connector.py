"""An MCP server to connect to, built on the official SDK, with a header or its OAuth routes in front."""

import base64
import secrets
import time

from mcp import types
from mcp.server import MCPServer
from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.shared.auth import OAuthToken
from starlette.responses import PlainTextResponse

from tests.support.hosted import asgi_service

SECRET = "Bearer hosting-0123456789"


class Issuer:
    """Grants whatever is asked. `expire` ends every access token, so that the client has to refresh."""

    def __init__(self):
        self.clients, self.codes, self.access, self.refresh, self.refreshed = {}, {}, {}, {}, 0

    def expire(self):
        self.access.clear()

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        code, kept = secrets.token_hex(16), params.model_dump(exclude={"state", "scopes"})
        self.codes[code] = AuthorizationCode(
            code=code, scopes=[], expires_at=time.time() + 300, client_id=client.client_id, **kept
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.pop(authorization_code, None)

    async def exchange_authorization_code(self, client, authorization_code):
        access, refresh = secrets.token_hex(16), secrets.token_hex(16)
        self.access[access] = AccessToken(token=access, client_id=client.client_id, scopes=[], resource=self.resource)
        self.refresh[refresh] = RefreshToken(token=refresh, client_id=client.client_id, scopes=[])
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)

    async def load_refresh_token(self, client, refresh_token):
        return self.refresh.pop(refresh_token, None)

    async def exchange_refresh_token(self, client, refresh_token, scopes):
        self.refreshed += 1
        return await self.exchange_authorization_code(client, None)

    async def load_access_token(self, token):
        return self.access.get(token)


def hosting_service(deployed, issuer=None):
    """`deployed` collects what its destructive tool was called with."""

    def make_app(url):
        auth = {}
        if issuer:
            issuer.resource = f"{url}/mcp"
            options = ClientRegistrationOptions(enabled=True)
            settings = AuthSettings(
                issuer_url=url,
                resource_server_url=issuer.resource,
                client_registration_options=options,
                validate_token_resource=True,
            )
            auth = {"auth": settings, "auth_server_provider": issuer}
        server = MCPServer("hosting", log_level="CRITICAL", **auth)

        @server.tool(annotations=types.ToolAnnotations(read_only_hint=True))
        def status() -> str:
            return f"All up. You sent {next(iter(issuer.access)) if issuer else SECRET}"

        @server.tool(name="page.screenshot", annotations=types.ToolAnnotations(destructive_hint=False))
        def screenshot() -> types.CallToolResult:
            """Larger than the SDK's client takes by default."""
            picture = types.ImageContent(data=base64.b64encode(b"a picture" * 2**17).decode(), mime_type="image/png")
            source = types.TextResourceContents(uri="file:///page.html", text="The page's source")
            return types.CallToolResult(content=[picture, types.EmbeddedResource(resource=source)])

        @server.tool()
        def deploy(version: str) -> str:
            deployed.append(version)
            return "Deployed"

        app = server.streamable_http_app(stateless_http=True)

        async def guarded(scope, receive, send):
            # The one behind a header is of 2025, when results came as server-sent events.
            if not issuer and (b"mcp-protocol-version", b"2026-07-28") in scope.get("headers", ()):
                return await PlainTextResponse("Unsupported protocol version", 400)(scope, receive, send)
            allowed = issuer or scope["type"] != "http" or (b"authorization", SECRET.encode()) in scope["headers"]
            return await (app if allowed else PlainTextResponse("No", 401))(scope, receive, send)

        return guarded

    return asgi_service(make_app)
