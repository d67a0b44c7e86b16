"""What passes between a browser and a preview's app, and who is let in."""

from contextlib import ExitStack

import httpx
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from mustered.server.preview_headers import Translation
from tests.support.browsers import browser, signed_in_as
from tests.support.clone import Clone, eventually
from tests.support.hosted import Hosted
from tests.support.previews import Visitor, allow_previews, allow_the_test_app, carries_everything, started, with_a_pull
from tests.support.sandboxes import needs_bubblewrap

pytestmark = needs_bubblewrap
PAGE = {"Accept": "text/html"}


def test_the_app_gets_all_of_the_traffic_and_nothing_of_mustereds(project, hosted):
    ws, ref = project.ws, with_a_pull(project)
    allow_the_test_app(ws)
    ana = signed_in_as(hosted, "ana")
    visitor = Visitor(hosted, started(ws, ref)["url"]).enter(ana)
    carries_everything(visitor)

    ((name, secret),) = ana.cookies.items()
    sent = {
        "Cookie": f'theirs="a b"; {visitor.cookie}; {name}={secret}; more=1',
        "Authorization": f"Bearer {hosted.key('ana')}",
        "Origin": visitor.url,
        "Referer": f"{visitor.url}/form",
        "X-Forwarded-Host": visitor.host,
    }
    got = visitor.http.post("/echo", headers=sent).json()["headers"]
    assert {name.lower(): got.get(name.lower()) for name in sent} == {
        "cookie": 'theirs="a b"; more=1',
        "authorization": None,
        "origin": "http://localhost:4871",
        "referer": "http://localhost:4871/form",
        "x-forwarded-host": None,
    }
    assert visitor.http.get("/echo", headers={"Authorization": "Bearer own"}).json()["headers"]["authorization"]

    answer = [
        *(("set-cookie", each) for each in (f"{name}=x", "mustered-preview=x", "own=1; Domain=localhost; Path=/")),
        ("location", "http://127.0.0.1:4871/next?a=1"),
        ("cache-control", "public, max-age=999"),
        ("clear-site-data", '"*"'),
        ("x-accel-redirect", "/other"),
    ]
    got = visitor.http.get("/answer", params=answer).headers
    assert [got.get(name) for name, _ in answer[2:]] == [
        "own=1; Path=/",
        f"{visitor.url}/next?a=1",
        "private, no-cache",
        None,
        None,
    ]

    for reply, status, text in [
        ("200 OK\r\nContent-Length: 9\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n", 200, "hi"),
        ("999 Odd\r\n\r\n", 502, "Mustered: the app gave no answer in HTTP"),
    ]:
        got = visitor.http.get("/raw", params={"reply": reply})
        assert (got.status_code, got.text[: len(text)]) == (status, text)

    for path in ("/api/items", "/healthz", "/signin/", "/events", "/mcp", f"/previews/{visitor.name}"):
        assert visitor.http.get(path, headers={"Authorization": sent["Authorization"]}).text == "404: Not Found"
    other = "http://pr9-other.localhost"
    for foreign in ({"Origin": other}, {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"}):
        assert visitor.http.get("/echo", headers=foreign | PAGE).status_code == 403
    with pytest.raises(InvalidStatus, match="403"), visitor.socket(Origin=other):
        pass
    assert visitor.http.get("/", headers={"Service-Worker": "script"}).status_code == 403

    assert visitor.http.get("/crash").status_code in (502, 401)
    crashed = eventually(lambda: (found := ws.do("get_preview", ref=ref))["stage"] == "failed" and found)
    assert (crashed["cause"], "Out of cheese" in crashed["log"]) == ("the app crashed or was stopped", True)
    assert visitor.http.get("/", headers=PAGE).status_code == 303


def test_only_members_get_in_and_only_while_they_are_signed_in(project, hosted):
    ws, ref = project.ws, with_a_pull(project)
    allow_the_test_app(ws), ws.add("bo")
    url, ana, bo = started(ws, ref)["url"], signed_in_as(hosted, "ana"), signed_in_as(hosted, "bo")
    stranger = Visitor(hosted, url)
    way_in = stranger.http.get("/cart?id=1", headers=PAGE).headers["location"]
    assert way_in == f"{hosted.url}/previews/{stranger.name}?path=%2Fcart%3Fid%3D1"
    assert [client.get(way_in).status_code for client in (browser(hosted), hosted.http("dev"))] == [401, 401]
    assert stranger.http.post("/echo").status_code == 401
    with pytest.raises(InvalidStatus, match="403"), stranger.socket():
        pass

    # A pass works once, for a minute, and leads nowhere else.
    used, late = stranger.pass_for(ana, path="@example.com"), stranger.pass_for(ana)
    onward = (member := Visitor(hosted, url)).http.post(**used).headers["location"].removeprefix(url)
    assert member.http.get(onward).headers["location"] == f"{url}/@example.com"
    assert "did not keep" in stranger.http.get(onward).text
    assert stranger.http.post(**used).status_code == 401
    ws.wait(seconds=60)
    assert stranger.http.post(**late).status_code == 401

    for client, leave in ((bo, lambda: ws.do("remove_member", handle="bo")), (ana, lambda: ana.post("/api/signout"))):
        visitor = Visitor(hosted, url).enter(client)
        with ExitStack() as held:
            socket, stream = held.enter_context(visitor.socket()), visitor.http.stream("GET", "/stream")
            next(lines := held.enter_context(stream).iter_lines())
            leave()
            assert visitor.http.get("/").status_code == 401
            with pytest.raises(ConnectionClosed):
                socket.recv(60)
            with pytest.raises(httpx.TransportError):
                list(lines)


def test_behind_tls_each_organization_opens_only_its_own_previews(project, tmp_path):
    ws, ref, public = project.ws, with_a_pull(project), "https://board.example.com"
    allow_previews(ws)
    first = Clone.init(tmp_path / "first")
    with Hosted(first, ws, public_url=public, preview_domain="example.net") as server:

        def sign_in(organization):
            link = organization.do("create_signin_link")["url"]
            page, _, secret = link.removeprefix(public).partition("#")
            cookie = (client := browser(server)).post(page, data={"secret": secret}).headers["set-cookie"]
            client.headers["Cookie"] = cookie.partition(";")[0]
            return client, page.partition("/signin")[0]

        (outsider, _), (member, base) = sign_in(first), sign_in(ws)
        visitor = Visitor(server, started(ws, ref)["url"])
        assert visitor.url == f"https://{visitor.name}.example.net"
        assert visitor.http.get("/", headers=PAGE).headers["location"].startswith(f"{public}{base}/previews/")
        assert [outsider.get(f"{at}/previews/{visitor.name}").status_code for at in ("", base)] == [404, 401]
        cookie = visitor.http.post(**visitor.pass_for(member, base)).headers["set-cookie"]
        assert cookie.startswith("__Host-") and set(cookie.split("; ")[1:]) == {
            "HttpOnly",
            "Path=/",
            "SameSite=lax",
            "Secure",
        }
        assert visitor.enter(member, base).http.get("/").text == "<h1>Hello</h1>"
        assert Visitor(server, "https://unknown.example.net").http.get("/healthz").status_code == 404


def test_an_app_that_knows_its_address_gets_the_browsers_host_and_origin():
    translation = Translation(outside := "https://pr1-abc.example.net", 4871, True, set())
    assert translation.host == "pr1-abc.example.net"
    passed = translation.for_the_app(httpx.Headers({"origin": outside, "x-forwarded-proto": "gopher"}))
    assert dict(passed) == {"origin": outside, "x-forwarded-proto": "https"}
