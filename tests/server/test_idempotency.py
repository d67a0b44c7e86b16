"""A write that is sent again, because its reply was lost, is done once."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest

from mustered import features
from mustered.cli import rest_client
from mustered.model.errors import Conflict, MusteredError
from mustered.registry.idempotency import Repeated
from mustered.server.action_threads import Performer
from mustered.store.disk import connection_pool
from mustered.store.git import publish
from mustered.store.session import Caller
from mustered.store.state import state
from mustered.store.state.stored_replies import Ticket
from mustered.tracker.team import keys
from tests.support.features import ACTIONS
from tests.support.lossy import lossy_proxy
from tests.support.served import Served


def post(http, path, key="k1", **body):
    return http.post(f"/api{path}", json=body, headers={"Idempotency-Key": key})


def keyed(ws, name, **arguments):
    caller = Caller("ana", ticket=Ticket.of("k1", "ana", "tsk", (name, arguments)))
    return ACTIONS[name].perform(ws.workspace, caller, arguments)


def test_a_repeat_gets_the_first_reply_and_changes_nothing(served):
    ws, http = served.ws, served.http("ana")
    writes = [
        ("/items", {"title": "Once"}),
        ("/items/WEB-1/comments", {"body": "Once"}),
        ("/items", {"title": "Proposed once", "propose": True}),
        ("/undo", {}),
        ("/keys", {"name": "once"}),
    ]
    for path, body in writes:
        first = post(http, path, repr(body), **body)
        refs = ws.git("for-each-ref", "refs/heads")
        again = post(http, path, repr(body), **body)
        assert first.is_success and "idempotent-replayed" not in first.headers, first.text
        assert (again.status_code, again.json()) == (first.status_code, first.json())
        assert (again.headers["idempotent-replayed"], ws.git("for-each-ref", "refs/heads")) == ("true", refs)
    assert (ws.refs(), ws.do("list_proposals")["total"]) == (["WEB-1"], 1)
    assert [key["name"] for key in http.get("/api/keys").json()["items"]].count("once") == 1
    stored = b"".join(file.read_bytes() for file in state.file(ws.workspace).parent.glob("state.db*"))
    assert first.json()["key"].encode() not in stored


def test_repeats_that_arrive_together_are_done_once(served):
    http = served.http("ana")
    with ThreadPoolExecutor(12) as threads:
        sends = [("/items", "a", {"title": "Once"}), ("/keys", "b", {"name": "once"})] * 6
        replies = list(threads.map(lambda send: post(http, send[0], send[1], **send[2]), sends))
    assert {reply.status_code for reply in replies} == {201}
    assert (len({reply.text for reply in replies}), served.ws.refs()) == (2, ["WEB-1"])


def test_a_key_is_one_members_for_one_request(served):
    ana = served.http("ana")
    post(ana, "/items", title="Mine")
    other = post(ana, "/items", title="Another")
    assert (other.status_code, "another request" in other.text) == (400, True)
    assert post(served.http("ana"), "/items", title="Mine").json()["error"]["code"] == "conflict"
    assert post(ana, "/items", "k" * 256, title="Long").status_code == 400
    assert post(served.http("pm"), "/items", title="Mine").json()["ref"] == "WEB-2"


def test_a_refused_request_can_be_sent_again(served):
    http = served.http("ana")
    assert post(http, "/items/WEB-1/comments", body="Early").status_code == 404
    assert post(http, "/keys", "k2", handle="bot").status_code == 404
    served.ws.new(), served.ws.add("bot", agent=True)
    assert post(http, "/items/WEB-1/comments", body="Early").status_code == 201
    assert post(http, "/keys", "k2", handle="bot").status_code == 201


def test_a_repeat_is_known_after_a_restart_and_also_makes_one_organization(ws, tmp_path):
    key, seen = ws.do("create_key")["key"], []
    for _ in range(2):
        with Served(ws, "--organizations", tmp_path / "more") as server:
            http = server.http()
            http.headers["Authorization"] = f"Bearer {key}"
            seen.append(
                [post(http, "/items", title="Once").json(), post(http, "/organizations", "k2", name="B").json()]
            )
    assert seen[0] == seen[1]
    assert (ws.refs(), len(list((tmp_path / "more").iterdir()))) == (["WEB-1"], 1)


def test_every_write_takes_a_key(served):
    paths = served.http("ana").get("/api/openapi.json").json()["paths"]
    without = [
        action.name
        for action in features.catalog()
        if "Idempotency-Key" not in str(paths[f"/api{action.path}"][action.method.lower()]["parameters"])
        and action.method != "GET"
    ]
    assert without == ["wait_for_work"]


@pytest.mark.parametrize(("step", "was_recorded"), [("_sync_objects", False), ("_write_ref", True)])
def test_a_write_that_was_cut_off_is_done_once(ws, step, was_recorded):
    with mock.patch.object(publish, step, side_effect=OSError(5, "Input/output error")), pytest.raises(MusteredError):
        keyed(ws, "create_item", title="Once")
    if not was_recorded:
        keyed(ws, "create_item", title="Once")
    with pytest.raises(Repeated) as repeat:
        keyed(ws, "create_item", title="Once")
    assert ws.refs() == [repeat.value.body["ref"]]


def test_other_work_that_was_cut_off_is_not_tried_again(ws):
    with mock.patch.object(keys.credentials, "issue", side_effect=SystemExit), pytest.raises(SystemExit):
        keyed(ws, "create_key")
    with pytest.raises(Conflict, match="was cut off"):
        keyed(ws, "create_key")


def test_a_repeat_in_the_same_group_of_writes_is_done_once(ws):
    async def send():
        performer, twice = Performer(ws.workspace), Caller("ana", ticket=Ticket.of("k1", "ana", "tsk", ()))
        callers = (Caller("ana"), twice, twice, Caller("ana"))
        sent = (performer.perform(ACTIONS["create_item"], caller, {"title": "T"}) for caller in callers)
        return await asyncio.gather(*sent, return_exceptions=True)

    with connection_pool.keeping():
        answers = asyncio.run(send())
    assert (answers[2].body, len(ws.refs())) == (answers[1], 3)


def test_a_key_is_forgotten_after_a_day(ws):
    keyed(ws, "create_item", title="Daily")
    ws.wait(hours=24, seconds=1)
    assert keyed(ws, "create_item", title="Daily")["ref"] == "WEB-2"


@pytest.fixture
def proxy(served, monkeypatch):
    monkeypatch.setattr(rest_client, "_PAUSES_SECONDS", (0, 0))
    with lossy_proxy(served) as proxy:
        monkeypatch.setenv("MUSTERED_URL", proxy.url)
        monkeypatch.setenv("MUSTERED_TOKEN", served.key("ana"))
        yield proxy


@pytest.mark.parametrize("error_page", [False, True])
def test_the_cli_sends_a_write_again_when_its_reply_is_lost(ws, proxy, error_page):
    proxy.losses, proxy.error_page = 2, error_page
    assert ws.json("new", "Once")["ref"] == "WEB-1"
    assert (ws.refs(), len(proxy.keys), len(set(proxy.keys))) == (["WEB-1"], 3, 1)


def test_a_command_that_is_typed_again_after_no_answer_is_done_once(ws, proxy):
    proxy.losses = 3
    assert "does not do it twice" in ws.cli("new", "Once", code=1).stderr
    assert [ws.json("new", "Once")["ref"] for _ in range(2)] == ["WEB-1", "WEB-2"]


def test_a_setting_that_is_typed_again_is_set_again(ws, proxy):
    ref, proxy.losses = ws.new(), 3
    ws.cli("edit", ref, "--priority", "high", code=1)
    ws.update(ref, priority="low")
    ws.cli("edit", ref, "--priority", "high")
    assert ws.get(ref)["priority"] == "high"


def test_the_cli_imports_through_a_server_that_takes_only_json(ws, proxy):
    proxy.rewrite = lambda body: body.replace(b"application/octet-stream", b"")
    ws.cli("import", "csv", str(ws.write("../table.csv", "Title\nBrought over\n")))
    assert (proxy.types, ws.get("WEB-1")["title"]) == (["application/json"], "Brought over")
    proxy.rewrite = bytes
    ws.cli("import", "csv", str(ws.path.parent / "table.csv"))
    assert proxy.types[1:] == ["application/octet-stream"]


def test_the_cli_repeats_nothing_to_a_server_that_would_do_it_twice(ws, proxy):
    proxy.losses, proxy.rewrite = 1, lambda body: body.replace(b"Idempotency-Key", b"")
    assert "look before you repeat it" in ws.cli("new", "Once", code=1).stderr
    assert len(proxy.keys) == 1
