import json
import re

import httpx
import pytest
from openapi_spec_validator import validate

from mustered import features
from tests.support.forks import Forked
from tests.support.served import Served


def test_items_are_filed_read_changed_and_deleted(served):
    api = served.http("ana")
    made = api.post("/api/items", json={"title": "Login", "labels": ["a", "b"], "priority": "high"})
    assert (made.status_code, made.json()["ref"], made.json()["assignee"]) == (201, "WEB-1", "pm")
    assert api.post("/api/items/WEB-1/comments", json={"body": "Hi"}).json()["comments"][0]["author"] == "ana"
    changed = api.patch("/api/items/web-1", json={"status": "Backlog", "priority": None, "add_labels": "c"}).json()
    assert (changed["status"], changed["priority"], changed["labels"]) == ("backlog", None, ["a", "b", "c"])
    assert api.get("/api/items/WEB-1").json() == served.ws.json("show", "WEB-1")
    page = api.get("/api/items?label=a&label=c&all").json()
    assert (list(page), page["total"]) == (["items", "total", "next", "problems"], 1)
    assert served.http("pm").get("/api/inbox").json()["total"] == 1
    assert api.delete("/api/items/WEB-1").json() == {"deleted": ["WEB-1"]}


def test_errors_have_one_shape_and_a_fitting_status(served):
    ana, dev = served.http("ana"), served.http("dev")
    ana.post("/api/items", json={"title": "x"})
    cases = [
        (ana.get("/api/items/WEB-9"), 404, "not_found", "WEB-9"),
        (ana.post("/api/items", json={}), 400, "invalid", "title: field required"),
        (ana.post("/api/items", json={"titel": "x"}), 400, "invalid", "did you mean title"),
        (ana.post("/api/items", content="{"), 400, "invalid", "not JSON"),
        (ana.post("/api/items", content='{"title": "\\ud800"}'), 400, "invalid", "nicode"),
        (ana.get("/api/items?limit=many"), 400, "invalid", "limit"),
        (ana.get("/api/items?limit=-1"), 400, "invalid", "limit"),
        (ana.post("/api/items", content=b" " * (4 * 2**20 + 1)), 413, "request_entity_too_large", "limit"),
        (ana.post("/api/items/WEB-1/links", json={"blocked_by": ["WEB-1"]}), 409, "refused", "itself"),
        (dev.delete("/api/items/WEB-1"), 403, "forbidden", "agent"),
        (ana.post("/api/work"), 403, "forbidden", "only agents"),
        (ana.get("/api/nothing"), 404, "not_found", "/api/help"),
    ]
    for response, status, code, words in cases:
        error = response.json()["error"]
        assert (response.status_code, error["code"], list(error)) == (status, code, ["code", "message", "hint"])
        assert words in f"{error['message']} {error['hint']}"


def test_nothing_but_the_health_check_answers_without_signing_in(served):
    routes = [(a.method, "/api" + re.sub(r"\{\w+\}", "x", a.path)) for a in features.catalog()]
    routes += [
        ("GET", path) for path in ("/", "/boards/WEB", "/items/WEB-1", "/events", "/api/help", "/api/openapi.json")
    ]
    for headers in ({}, {"Authorization": "Bearer tsk_wrong"}):
        with httpx.Client(base_url=served.url, headers=headers) as stranger:
            assert {stranger.request(*route).status_code for route in [*routes, ("POST", "/mcp")]} == {401}
    assert served.http().get("/healthz").json() == {"status": "ok"}


def test_a_sign_in_link_works_once_and_a_browser_needs_its_csrf_token(served):
    browser = served.http()
    signed_in = browser.get(served.signin)
    assert "HttpOnly" in signed_in.headers["set-cookie"]
    assert served.http().get(served.signin).status_code == 401
    token = re.search(r'name="csrf" content="(\w+)"', browser.get("/").text)[1]
    assert browser.post("/api/items", json={"title": "x"}).status_code == 403
    assert browser.post("/api/items", json={"title": "x"}, headers={"X-CSRF-Token": token}).status_code == 201
    assert served.http().get(served.ws.cli("signin").stdout.strip()).status_code == 303


@pytest.mark.parametrize("headers", [{"Host": "evil.example"}, {"Origin": "https://evil.example"}, {"Origin": "null"}])
def test_other_sites_are_turned_away(served, headers):
    assert served.http("ana").get("/api/items", headers=headers).status_code == 403


def test_keys_stop_working_when_revoked_or_when_their_member_is_removed(served, ws):
    dev, qa = served.http("dev"), served.http("qa")
    (key,) = [key for key in ws.json("key", "list")["items"] if key["handle"] == "dev"]
    ws.cli("key", "revoke", key["id"])
    ws.git("rm", "-q", "members/qa.md")
    removal = ws.commit()
    assert (dev.get("/api/items").status_code, qa.get("/api/items").status_code) == (401, 401)
    ws.tick()
    ws.git("checkout", f"{removal}~", "--", "members/qa.md")
    ws.commit()
    assert qa.get("/api/items").status_code == 401


def test_no_key_is_stored_or_logged(served, ws):
    key = served.key("dev")
    stored = b"".join(file.read_bytes() for file in (ws.path / ".git/mustered").glob("state.db*"))
    assert key.encode() not in stored
    assert served.signin.rpartition("/")[2] not in served.logged()


def test_the_reference_covers_every_action(served):
    api = served.http("dev")
    text, spec = api.get("/api/help"), api.get("/api/openapi.json").json()
    assert text.headers["content-type"].startswith("text/plain")
    validate(spec)
    for action in features.catalog():
        assert action.doc
        assert f"{action.method} /api{action.path} " in text.text
        assert spec["paths"][f"/api{action.path}"][action.method.lower()]["operationId"] == action.name


def test_the_queue_survives_the_server_being_killed(ws):
    ws.do("update_settings", quiet_period=0)
    with Served(ws) as first:
        ws.new(), ws.new()
        run = first.http("pm").post("/api/work").json()["run"]
        first.process.kill()
    with Served(ws, cold=True) as second:
        pm = second.http("pm")
        assert pm.post("/api/work").json()["run"] == run
        pm.post("/api/work/end")
        assert pm.post("/api/work").json()["item"]["ref"] == "WEB-2"


def test_a_clone_that_does_not_lead_says_who_does_until_its_operator_takes_over(led, tmp_path):
    leader = led.do("get_settings")["leader"]
    with Served(led.clone(tmp_path / "other")) as other:
        assert f"{leader} leads" in other.http().get(other.signin, follow_redirects=True).text
        assert other.http("pm").post("/api/work").json()["error"]["code"] == "not_leader"
        assert other.http("ana").post("/api/lead").json() == {"message": "This server leads now"}
        assert other.http("pm").post("/api/work", json={"timeout": 0}).json()["run"] is None


def test_the_server_writes_to_the_workspaces_branch_whatever_is_checked_out(served, ws):
    ws.git("switch", "-qc", "draft")
    head = ws.head
    served.http("ana").post("/api/items", json={"title": "x"})
    assert (ws.head, ws.git("status", "--porcelain")) == (head, "")
    assert ws.git("log", "-1", "--format=%s", "main") == "WEB-1: file “x”, route to pm"


def test_a_port_in_use_is_a_clear_error(served, ws):
    second = Forked("-C", ws.path, "serve", "--port", served.url.rpartition(":")[2], "--json")
    with second.stdout as said:
        assert ("--port" in json.load(said)["error"]["hint"], second.wait(60)) == (True, 1)


def test_a_mistyped_member_id_suspends_keys_only_until_it_is_corrected(served, ws):
    qa, ping = served.http("qa"), {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    assert qa.post("/mcp", json=ping).status_code == 200
    ws.replace("members/qa.md", "id: ", "id: x"), ws.commit(), ws.tick()
    assert (qa.get("/api/items").status_code, qa.post("/mcp", json=ping).status_code) == (401, 401)
    ws.git("revert", "--no-edit", "HEAD")
    assert (qa.get("/api/items").status_code, qa.post("/mcp", json=ping).status_code) == (200, 200)
