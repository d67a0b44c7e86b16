"""Where providers of OpenID Connect differ."""

from urllib.parse import parse_qs, urlsplit

import pytest
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from mustered.server import signin
from tests.support.browsers import browser
from tests.support.hosted import Hosted, asgi_service


@pytest.mark.parametrize(
    ("issuer", "claims", "counts"),
    [
        ("https://accounts.google.com", {"email": "bo@gmail.com"}, True),
        ("https://accounts.google.com", {"email": "bo@example.com", "hd": "example.com"}, True),
        ("https://accounts.google.com", {"email": "bo@example.com"}, False),
        ("https://id.example.com", {"email": "bo@example.com"}, True),
    ],
)
def test_google_vouches_only_for_addresses_that_it_hosts(issuer, claims, counts):
    assert signin.verified_address(issuer, claims | {"email_verified": True}) == (claims["email"] if counts else None)


def test_the_client_secret_goes_in_a_header_unless_the_provider_takes_none_there(ws):
    methods, sent = ["client_secret_post", "client_secret_basic"], []

    async def token(request):
        sent.append(("authorization" in request.headers, b"client_secret" in await request.body()))
        return JSONResponse({"error": "invalid_grant"}, 400)

    def provider(url):
        about = {"issuer": url, "authorization_endpoint": f"{url}/authorize", "token_endpoint": f"{url}/token"}
        about["token_endpoint_auth_methods_supported"] = methods
        discovery = Route("/.well-known/openid-configuration", lambda _: JSONResponse(about))
        return Starlette(routes=[discovery, Route("/token", token, methods=["POST"])])

    with asgi_service(provider) as issuer, Hosted(ws) as server, browser(server) as client:
        ws.do("add_identity_provider", name="corp", client_id="board", client_secret="the-secret", issuer=issuer)
        while methods:
            state = parse_qs(urlsplit(client.get("/sso/corp").headers["location"]).query)["state"]
            assert "invalid_grant" in client.get("/sso/corp/callback", params={"code": "c", "state": state}).text
            methods.pop()
    assert sent == [(True, False), (False, True)]
