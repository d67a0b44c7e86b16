"""Several organizations on one server."""

import asyncio
from contextlib import closing
from dataclasses import dataclass

import httpx
import mcp
import pytest
from mcp.client.oauth import BearerAuth

from mustered.store.state import state
from tests.support.browsers import browser, csrf_in, signed_in, signed_in_as, who
from tests.support.clone import Clone, eventually
from tests.support.served import Served, Tools


@dataclass
class Second:
    ws: Clone
    bo: httpx.Client
    """Its owner, who is signed in to both."""

    def api(self, handle):
        key = self.ws.do("create_key", by="bo", handle=handle)["key"]
        return httpx.Client(base_url=self.bo.base_url, headers={"Authorization": f"Bearer {key}"})


@pytest.fixture(scope="module")
def server(module_home):
    with Served(Clone.init(module_home / "ws"), "--organizations", "../made") as served:
        served.ws.new("Acme's secret")
        yield served


@pytest.fixture(scope="module")
def second(server, module_home):
    server.ws.add("bo")
    bo = signed_in_as(server, "bo")
    signed_in(server, bo.post("/api/organizations", json={"name": "Béta Ltd", "board": "web"}).json()["url"], bo)
    assert bo.post("/o/beta-ltd/api/items", json={"title": "Beta's plan"}).status_code == 201
    return Second(Clone(next((module_home / "made").glob("beta-ltd-*"))), bo)


def titles(page):
    return [item["title"] for item in page["items"]]


def test_a_person_owns_what_they_create_and_it_has_the_starter_team_and_a_daemon(second):
    members = second.bo.get("/o/beta-ltd/api/members").json()["items"]
    agents = dict.fromkeys(("dev", "lead", "pm", "qa"), "agent")
    assert {member["handle"]: member["role"] for member in members} == {"bo": "owner", **agents}
    assert second.api("pm").post("/o/beta-ltd/api/work?timeout=0").status_code == 200
    assert second.ws.do("get_settings", by="bo")["leader"]


def test_a_browser_switches_among_those_it_is_signed_in_to(server, second):
    def listed(client, base=""):
        return [tuple(each.values()) for each in client.get(f"{base}/api/organizations").json()["items"]]

    assert listed(second.bo) == [("Acme", "/", True), ("Béta Ltd", "/o/beta-ltd/", False)]
    assert listed(second.bo, "/o/beta-ltd") == [("Acme", "/", False), ("Béta Ltd", "/o/beta-ltd/", True)]
    assert listed(signed_in_as(server, "ana")) == [("Acme", "/", True)]
    page = second.bo.get("/o/beta-ltd/boards/WEB").text
    assert ("s plan" in page, "s secret" in page, second.bo.get("/o/beta-ltd").status_code) == (True, False, 200)


def test_only_the_servers_operators_are_operators_of_what_they_create(server, second):
    assert second.bo.get("/o/beta-ltd/api/operators").json()["items"] == []
    assert second.bo.put("/o/beta-ltd/api/operators/bo").status_code == 403
    assert second.bo.patch("/o/beta-ltd/api/limits", json={"limits": ["daily_dollars=9"]}).status_code == 403
    ana = signed_in(server, server.http("ana").post("/api/organizations", json={"name": "Own"}).json()["url"])
    assert ana.get("/o/own/api/operators").json()["items"] == ["ana"]
    second.ws.cli("operator", "add", "bo", "--as", "bo")
    assert second.bo.get("/o/beta-ltd/api/operators").json()["items"] == ["bo"]


def test_no_cookie_token_or_link_crosses(server, second):
    ana, names = signed_in_as(server, "ana"), [cookie.name for cookie in second.bo.cookies.jar]
    copied = {"Cookie": "; ".join(f"{name}={next(iter(ana.cookies.values()))}" for name in names)}
    assert browser(server).get("/api/items", headers=copied).status_code == 200
    for path in ("/", "/api/items", "/events", "/api/files/x"):
        assert browser(server).get(f"/o/beta-ltd{path}", headers=copied).status_code == 401
    first_token = {"X-CSRF-Token": csrf_in(second.bo.get("/"))}
    assert second.bo.post("/o/beta-ltd/api/items", json={"title": "x"}, headers=first_token).status_code == 403
    link = server.ws.do("create_signin_link", handle="bo")["url"]
    assert browser(server).get(link.replace("/signin/", "/o/beta-ltd/signin/")).status_code == 401


def test_a_key_reaches_only_its_own_organization(server, second):
    ours, theirs = server.http("dev"), second.api("dev")
    assert (ours.get("/o/beta-ltd/api/items").status_code, ours.post("/o/beta-ltd/mcp").status_code) == (401, 401)
    assert titles(ours.get("/api/items").json()) == ["Acme's secret"]
    for base in ("", "/o/beta-ltd"):
        assert titles(theirs.get(f"{base}/api/items").json()) == ["Beta's plan"]
    assert theirs.get("/o/nothing/api/items").status_code == 404


@pytest.mark.parametrize("base", ["", "/o/beta-ltd"])
def test_mcp_shows_the_keys_own_organization(server, second, base):
    async def listed():
        auth = BearerAuth(second.ws.do("create_key", by="bo", handle="dev")["key"])
        async with mcp.Client(f"{server.url}{base}/mcp", auth=auth) as client:
            return await Tools(client).list_items()

    assert titles(asyncio.run(listed())) == ["Beta's plan"]


def test_no_file_crosses(server, second):
    path = server.ws.do("attach", ref="WEB-1", name="a.png", content="aGk=")["path"]
    assert second.bo.get(f"/api/files/{path}").content == b"hi"
    assert second.bo.get(f"/o/beta-ltd/api/files/{path}").status_code == 404
    assert second.api("dev").get(f"/api/files/{path}").status_code == 404


def test_live_events_tell_only_of_ones_own_organization(server, module_home):
    ana = signed_in(server, server.http("ana").post("/api/organizations", json={"name": "Quiet"}).json()["url"])
    key, (folder,) = ana.post("/o/quiet/api/keys").json()["key"], module_home.glob("made/quiet-*")
    with closing(state.connect(Clone(folder).workspace)) as db:  # Its scheduler's first look is a change of its own.
        eventually(lambda: db.execute("SELECT 1 FROM records WHERE kind = 'scheduler'").fetchone())
    with ana.stream("GET", "/o/quiet/events") as quiet, server.http("ana").stream("GET", "/events") as busy:
        heard, others = (filter("data: changed".__eq__, stream.iter_lines()) for stream in (quiet, busy))
        next(heard), next(others)
        for n in range(8):
            server.ws.say("WEB-1", f"Comment {n}"), next(others)
        # Signing out ends the stream at the next change, so what it was told can be counted.
        ana.post("/o/quiet/api/signout")
        ana.post("/o/quiet/api/items", json={"title": "x"}, headers={"Authorization": f"Bearer {key}"})
        assert 1 <= len(list(heard)) <= 2


def test_creating_takes_a_person_and_a_usable_name(server, module_home):
    ana, before = server.http("ana"), set((module_home / "made").iterdir())
    assert server.http().post("/api/organizations", json={"name": "X"}).status_code == 401
    assert server.http("dev").post("/api/organizations", json={"name": "X"}).status_code == 403
    for body in ({}, {"name": 7}, {"name": "x" * 301}, {"name": "a\0"}, {"name": "X", "board": "../x"}):
        assert ana.post("/api/organizations", json=body).status_code == 400
    assert set((module_home / "made").iterdir()) == before
    links = [ana.post("/api/organizations", json={"name": "../../Twin"}).json()["url"] for _ in range(2)]
    assert len({link.partition("/signin/")[0] for link in links}) == 2
    assert len(list((module_home / "made").glob("twin-*"))) == 2


def test_organizations_outlive_the_server_and_creating_more_is_the_operators_choice(ws, tmp_path):
    ws.add("bo")
    with Served(ws, "--organizations", tmp_path / "made") as server:
        bo = signed_in(server, server.http("bo").post("/api/organizations", json={"name": "Beta"}).json()["url"])
        bo.patch("/o/beta/api/settings", json={"name": "Renamed"})
        key = {"Authorization": f"Bearer {bo.post('/o/beta/api/keys').json()['key']}"}
    with Served(ws, "--organizations", tmp_path / "made") as server:
        assert server.http().get("/o/beta/api/settings", headers=key).json()["name"] == "Renamed"
    with Served(ws, ".", *(tmp_path / "made").iterdir()) as server:
        owner = signed_in(server, server.process.stdout.readline().split()[-1])
        assert (who(owner, "/o/beta"), owner.get("/o/beta/api/operators").json()["items"]) == ("bo", [])
        refusal = server.http("ana").post("/api/organizations", json={"name": "X"})
        assert (refusal.status_code, "--organizations" in refusal.text) == (403, True)
