"""Behind a TLS proxy. The requests are those that a proxy on loopback passes on."""

import socket

import pytest

from tests.support.browsers import opened
from tests.support.clone import Clone
from tests.support.served import Served

PUBLIC = "https://board.example.com"


@pytest.fixture(scope="module")
def server(module_home):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = ("--port", str(port), "--public-url", "HTTPS://Board.Example.com:443/", "--organizations", "../made")
    with Served(Clone.init(module_home / "ws"), *options) as served:
        served.announced, served.url = served.url, f"http://127.0.0.1:{port}"
        yield served


def proxied(server, address="2001:db8::1", host="board.example.com", handle=None):
    client = server.http(handle)
    client.headers.update({"Host": host, "X-Forwarded-For": address, "X-Forwarded-Proto": "https"})
    return client


def test_links_are_to_the_public_address(server):
    server.ws.add("bo")
    ana = server.http("ana")
    links = [
        server.signin,
        server.ws.cli("signin").stdout,
        ana.post("/api/members/bo/invitation").json()["url"],
        ana.post("/api/signin-links").json()["url"],
        ana.post("/api/organizations", json={"name": "Beta"}).json()["url"],
    ]
    assert (server.announced, {link[: len(PUBLIC) + 1] for link in links}) == (PUBLIC, {f"{PUBLIC}/"})
    added = ana.put("/api/identity-providers/google", json={"client_id": "a", "client_secret": "b"})
    assert added.json()["message"].endswith(f" {PUBLIC}/sso/google/callback")


@pytest.mark.parametrize("host", ["board.example.com", "127.0.0.1"], ids=["kept", "rewritten"])
def test_signing_in_sets_a_secure_cookie_and_no_redirect_leaves_the_public_address(server, host):
    client = proxied(server, host=host)
    arrived = opened(client, server.ws.cli("signin").stdout.strip().removeprefix(PUBLIC))
    cookie, *attributes = arrived.headers["set-cookie"].split("; ")
    assert {"Secure", "HttpOnly", "SameSite=Lax"} <= set(attributes)
    assert (arrived.headers["location"], arrived.headers["strict-transport-security"]) == ("/", "max-age=31536000")
    page = client.get("/settings/profile", headers={"Cookie": cookie, "Authorization": "Basic cHJveHk6b3du"})
    assert (page.status_code, "127.0.0.1" in page.text) == (200, False)
    assert client.get("/api/items", headers={"Cookie": cookie, "Authorization": "Basic cHJveHk6b3du"}).is_success
    for path in ("/api//items", "/mcp/", "/events/", "/settings"):
        location = client.get(path, headers={"Cookie": cookie}).headers.get("location", "/")
        assert location.startswith(("/", PUBLIC)), path


@pytest.mark.parametrize(
    ("host", "origin", "status"),
    [
        ("board.example.com", PUBLIC, 200),
        ("127.0.0.1", PUBLIC, 200),
        ("board.example.com", "http://board.example.com", 403),
        ("board.example.com", "https://board.example.com:8443", 403),
        ("board.example.com", "https://board.example.com.evil.example", 403),
        ("evil.example", "https://evil.example", 403),
    ],
)
def test_only_the_public_origin_is_its_own(server, host, origin, status):
    client = proxied(server, host=host, handle="ana")
    listing = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    headers = {"Origin": origin, "Accept": "application/json, text/event-stream"}
    assert client.get("/api/items", headers=headers).status_code == status
    assert client.post("/mcp", json=listing, headers=headers).status_code == status


def test_failed_sign_ins_count_against_the_address_that_the_proxy_saw(server):
    tries = [proxied(server, f"2001:db8::a{n}, 2001:db8::2").get("/signin/link_x").status_code for n in range(11)]
    assert tries == [401] * 10 + [429]
    assert proxied(server, "2001:db8::3").get("/signin/link_x").status_code == 401


def test_a_body_may_come_in_chunks_and_is_limited_all_the_same(server):
    ana = proxied(server, handle="ana")
    assert ana.post("/api/items", content=iter([b'{"title":', b' "x"}'])).status_code == 201
    for path in ("/api/items", "/api/work", "/mcp"):
        too_much = iter([b'{"title": "x"}', *[b" " * 2**20] * 5])
        headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
        assert ana.post(path, content=too_much, headers=headers).status_code == 413, path


@pytest.mark.parametrize("url", ["board.example.com", f"{PUBLIC}/board", f"{PUBLIC}?a=b"])
def test_a_public_url_is_a_scheme_and_a_host(ws, url):
    complaint = ws.cli("serve", "--port", "0", "--public-url", url, code=2 if "//" in url else 1).stderr
    assert "https://" in complaint or "no path" in complaint
