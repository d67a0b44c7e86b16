"""Previews of small apps, and clients for them."""

import re
import socket
import sys
import sysconfig
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from tests.support.clone import eventually

FILES_COMMAND = "python3 -S -m http.server $PORT"
"""It serves the checkout, so a commit's `index.html` is the app."""


def allow_previews(ws, command=FILES_COMMAND, board="WEB", **more):
    ws.do("set_checks", board=board, preview=command, **more)


def allow_the_test_app(ws, **more):
    """That of preview_app.py."""
    libraries, app = sysconfig.get_path("purelib"), Path(__file__).with_name("preview_app.py")
    ws.do("set_sandbox", add_folders=[libraries, str(app)])
    allow_previews(ws, f"PYTHONPATH={libraries} {Path(sys.executable).resolve()} -P {app}", **more)


def with_a_pull(project, text="<h1>Hello</h1>"):
    """A task whose pull request has that page."""
    project.push_by_hand(f"task/{(ref := project.ws.new('Greet'))}", "index.html", text)
    project.ws.do("open_pull_request", ref=ref)
    return ref


def open_preview(page):
    """Clicks the button on a pull request's page, and returns the new tab once it shows the app."""
    with page.context.expect_page() as opened:
        page.locator("#preview > a.button").click()
    opened.value.wait_for_url(re.compile(r"//pr\d+-\w+\.[^/]+/(?!\.mustered)"), timeout=60_000)
    return opened.value


def settled(ws, ref):
    """Its preview, once that runs or has ended."""

    def look():
        found = ws.do("get_preview", ref=ref)
        return found["stage"] in ("running", "failed", "stopped") and found

    return eventually(look)


def started(ws, ref):
    ws.do("start_preview", ref=ref)
    found = settled(ws, ref)
    assert found["stage"] == "running", found
    return found


class Visitor:
    """A client of a preview's host. It connects to the test's server whatever the name is, as a proxy would."""

    def __init__(self, server, url):
        self.url, self.host, self.server = url, urlsplit(url).netloc, server
        self.name = self.host.partition(".")[0]
        self.http = httpx.Client(base_url=server.url, headers={"Host": self.host}, timeout=60, verify=False)

    def pass_for(self, member, base="", **query):
        """The form that Mustered has this signed-in client post."""
        page = member.get(f"{base}/previews/{self.name}", params=query).text
        action, secret = re.search(r'(?s)action="(.*?)".*name="pass" value="(.*?)"', page).groups()
        assert action.startswith(f"{self.url}/.mustered/enter?")
        return {"url": action.removeprefix(self.url), "data": {"pass": secret}}

    def enter(self, member, base=""):
        self.cookie = self.http.post(**self.pass_for(member, base)).headers["set-cookie"].partition(";")[0]
        self.http.cookies.clear()
        self.http.headers["Cookie"] = self.cookie
        return self

    def socket(self, **headers):
        server = urlsplit(self.server.url)
        headers = {"Cookie": self.http.headers.get("Cookie", ""), "Origin": self.url, **headers}
        line = socket.create_connection((server.hostname, server.port))
        return connect(f"ws://{self.host}/socket", sock=line, additional_headers=headers, subprotocols=["other", "hmr"])


def carries_everything(visitor):
    """To and from the test app: exact paths, uploads, a stream and a WebSocket."""
    target, part = "/echo/a%2Fb//%C3%A9?x=%20&x=+", b"x" * 1_000_000
    assert visitor.http.get(target).json()["target"] == target
    assert [visitor.http.put("/echo", content=each).json()["size"] for each in (part * 5, iter([part] * 2))] == [
        5_000_000,
        2_000_000,
    ]
    with visitor.http.stream("GET", "/stream") as stream:
        assert next(stream.iter_lines()) == "data: first"
    with visitor.socket() as line:
        line.send("olleh"), line.send(b"\0\xff" + part)
        assert (line.subprotocol, line.recv(60), line.recv(60)) == ("hmr", "hello", part + b"\xff\0")
        line.send("bye")
        with pytest.raises(ConnectionClosed, match=r"received 4001 .* As you wish"):
            line.recv(60)
